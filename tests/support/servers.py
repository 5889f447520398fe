"""Temporary database servers. Each is reachable only from this machine, and is removed on exit."""

import os
import secrets
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import pytest

START_TIMEOUT_SECONDS = 120


@contextmanager
def start_postgres():
    """A psycopg connection to a new server on loopback."""
    psycopg = pytest.importorskip("psycopg")
    installed = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    if not installed:
        pytest.skip("no PostgreSQL server: install Debian's postgresql package")
    user = "postgres" if os.geteuid() == 0 else None  # The server does not run as root.
    password = secrets.token_hex()
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as directory:

        def run_program(program, *arguments):
            command = [installed[-1].with_name(program), "-D", "data", *arguments]
            subprocess.run(command, user=user, cwd=directory, check=True, stdout=subprocess.DEVNULL)

        Path(directory, "password").write_text(password)
        if user:
            for path in directory, Path(directory, "password"):
                shutil.chown(path, user)
        run_program(
            "initdb", "-N", "-EUTF8", "--locale=C", "-Utests", "-Apassword", "--pwfile=password"
        )
        # The unusual time zone exposes any query that depends on the session's.
        settings = f"-h 127.0.0.1 -p {port} -k '' -F -c jit=off -c timezone=Asia/Kathmandu"
        run_program("pg_ctl", "-w", "-l", "log", "-o", settings, "start")
        try:
            address = f"postgresql://tests:{password}@127.0.0.1:{port}/postgres"
            with psycopg.connect(address, autocommit=True) as connection:
                yield connection
        finally:
            run_program("pg_ctl", "-w", "-m", "immediate", "stop")


@contextmanager
def start_mariadb():
    """A PyMySQL connection to a new server that listens only on a socket in a private directory."""
    pymysql = pytest.importorskip("pymysql")
    program = shutil.which("mariadbd") or shutil.which("mariadbd", path="/usr/sbin")
    if not program:
        pytest.skip("no MariaDB server: install Debian's mariadb-server-core package")
    with tempfile.TemporaryDirectory() as directory:
        socket_path, log_path = Path(directory, "socket"), Path(directory, "log.err")
        command = [
            program,
            "--no-defaults",
            "--skip-networking",
            "--skip-grant-tables",
            "--innodb-log-file-size=8M",
            "--innodb-flush-log-at-trx-commit=0",
            f"--datadir={directory}",
            f"--socket={socket_path}",
            f"--log-error={log_path}",
            f"--user={os.geteuid()}",
        ]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as server:
            try:
                deadline = time.monotonic() + START_TIMEOUT_SECONDS
                while not (log_path.exists() and "ready for connections" in log_path.read_text()):
                    assert server.poll() is None, log_path.read_text()
                    assert time.monotonic() < deadline, log_path.read_text()
                    time.sleep(0.05)
                with pymysql.connect(unix_socket=str(socket_path), autocommit=True) as connection:
                    yield connection
            finally:
                server.kill()


@contextmanager
def start_spark():
    """A local Spark session on loopback."""
    spark_sql = pytest.importorskip("pyspark.sql")
    if not shutil.which("java"):
        pytest.skip("no Java for Spark: install Debian's default-jre-headless package")
    with (
        tempfile.TemporaryDirectory() as directory,
        patch.dict(os.environ, SPARK_LOCAL_IP="127.0.0.1"),
    ):
        settings = {
            "spark.master": "local[1]",
            "spark.driver.host": "127.0.0.1",
            "spark.driver.bindAddress": "127.0.0.1",
            "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
            "spark.ui.enabled": "false",
            "spark.local.dir": directory,
            "spark.sql.warehouse.dir": directory,
            "spark.sql.session.timeZone": "Asia/Kathmandu",
        }
        with spark_sql.SparkSession.builder.config(map=settings).getOrCreate() as session:
            yield session
