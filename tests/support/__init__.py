"""Reference implementations, data generators and runtimes that the tests share."""
