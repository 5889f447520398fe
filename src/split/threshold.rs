//! The threshold between two neighboring values.

/// The midpoint without floating-point noise, such that `low <= threshold < high`.
pub fn compute_threshold(low: f64, high: f64) -> f64 {
    let decimals = recover_f32_decimal(low).and_then(|low| Some((low, recover_f32_decimal(high)?)));
    let rounded = decimals.map_or_else(|| round_midpoint(low, high), |(a, b)| round_midpoint(a, b));
    let is_between = |threshold: &f64| low <= *threshold && *threshold < high;
    [rounded, low.midpoint(high)].into_iter().find(is_between).unwrap_or(low) + 0.0
}

/// The midpoint to 15 digits, if that is within rounding error of the exact one.
fn round_midpoint(low: f64, high: f64) -> f64 {
    let (midpoint, magnitude) = (low.midpoint(high), low.abs().max(high.abs()));
    if !midpoint.is_finite() || is_integer(low) && is_integer(high) && magnitude < 1e16 {
        return midpoint;
    }
    let rounded = round_to_digits(midpoint, magnitude, 15);
    if (rounded - midpoint).abs() <= 2.0 * f64::EPSILON * magnitude { rounded } else { midpoint }
}

/// The decimal of at most six digits whose nearest `f32` is `value`, if there is one.
fn recover_f32_decimal(value: f64) -> Option<f64> {
    if f64::from(value as f32) != value {
        return None;
    }
    let decimal = if is_integer(value) { value } else { round_to_digits(value, value.abs(), 6) };
    (decimal as f32 == value as f32).then_some(decimal)
}

fn is_integer(value: f64) -> bool {
    value.abs() >= 1e16 || value as i64 as f64 == value
}

/// Rounds `value` at the last of the first `digit_count` digits of `magnitude`.
#[inline(always)]
fn round_to_digits(value: f64, magnitude: f64, digit_count: usize) -> f64 {
    // These powers of ten are exact, so the division gives the float nearest the decimal.
    const SCALES: [f64; 23] = {
        let (mut scales, mut exponent) = ([1.0; 23], 1);
        while exponent < scales.len() {
            scales[exponent] = 10.0 * scales[exponent - 1];
            exponent += 1;
        }
        scales
    };
    // The binary exponent gives the decimal one to within 1, since log10(2) is about 1233 / 4096.
    let binary_exponent = (magnitude.to_bits() >> 52) as isize - 1023;
    let max_index = digit_count as isize - 1 - ((binary_exponent * 1233) >> 12);
    if let Some(&max_scale) = SCALES.get(max_index as usize)
        && let index = max_index - isize::from(magnitude * max_scale >= SCALES[digit_count])
        && let Some(&scale) = SCALES.get(index as usize)
    {
        // A cast is faster than `round`, which is a library call on baseline x86-64.
        return (value * scale + 0.5_f64.copysign(value)) as i64 as f64 / scale;
    }
    round_by_formatting(value, magnitude, digit_count)
}

#[cold]
fn round_by_formatting(value: f64, magnitude: f64, digit_count: usize) -> f64 {
    let leading_zeros = (magnitude / value.abs()).log10().min(99.0) as usize;
    let decimals = (digit_count - 1).saturating_sub(leading_zeros);
    format!("{value:.decimals$e}").parse().unwrap_or(value)
}

#[cfg(test)]
mod tests {
    use super::compute_threshold;

    #[test]
    fn thresholds_are_short_decimals_between_their_neighbors() {
        let cases = [
            (0.28, 0.29, 0.285),
            (-0.1, 0.3, 0.1),
            (0.28f32.into(), 0.29f32.into(), 0.285),
            (2e-9, 6e-9, 4e-9),
            (1e-30, 2e-30, 1.5e-30),
            (1.0, 1f64.next_up(), 1.0),
            (4e15, 4e15 + 1.0, 4e15 + 0.5),
            (5.0, f64::INFINITY, 5.0),
            (f64::NEG_INFINITY, f64::INFINITY, f64::NEG_INFINITY),
            (f64::MIN, f64::MAX, 0.0),
        ];
        for (low, high, expected) in cases {
            assert_eq!(compute_threshold(low, high), expected, "between {low} and {high}");
        }
    }
}
