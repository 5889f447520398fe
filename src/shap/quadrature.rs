//! Gauss-Legendre quadrature on the interval from 0 to 1.

use std::f64::consts::PI;

use crate::error::Result;
use crate::util::context::ExecutionContext;
use crate::util::memory;

pub struct Point {
    pub t: f64,
    /// `1 - t`.
    pub complement: f64,
    pub weight: f64,
}

/// Points whose weighted sum integrates any polynomial of degree under `2 * count`.
pub fn compute_gauss_legendre(count: usize, context: &ExecutionContext) -> Result<Vec<Point>> {
    let mut points = memory::allocate_capacity(count)?;
    for index in 0..count {
        context.check_cancelled()?;
        // Newton's method doubles the digits of this guess at each step.
        let mut x = (PI * (index as f64 + 0.75) / (count as f64 + 0.5)).cos();
        for _ in 0..5 {
            let (value, derivative) = evaluate_legendre(count, x);
            x -= value / derivative;
        }
        let weight = ((1.0 - x * x) * evaluate_legendre(count, x).1.powi(2)).recip();
        points.push(Point { t: (1.0 - x) / 2.0, complement: (1.0 + x) / 2.0, weight });
    }
    Ok(points)
}

/// The Legendre polynomial of a degree, and its derivative, at `x`.
fn evaluate_legendre(degree: usize, x: f64) -> (f64, f64) {
    let (mut lower, mut value) = (1.0, x);
    for k in (2..=degree).map(|k| k as f64) {
        (lower, value) = (value, ((2.0 * k - 1.0) * x * value - (k - 1.0) * lower) / k);
    }
    (value, degree as f64 * (x * value - lower) / (x * x - 1.0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn integrates_powers_below_twice_the_point_count() {
        for count in [1, 2, 3, 8, 33, 200] {
            let points = compute_gauss_legendre(count, &ExecutionContext::new_serial()).unwrap();
            for power in 0..2 * count as i32 {
                let sum: f64 = points.iter().map(|point| point.weight * point.t.powi(power)).sum();
                assert!((sum * f64::from(power + 1) - 1.0).abs() < 1e-12, "{count} {power}");
            }
        }
    }
}
