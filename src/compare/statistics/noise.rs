//! How far chance may have moved a mean, and whether two means differ by more than that.

/// The 97.5th percentile of Student's t, by degrees of freedom.
const T_QUANTILES: [(f64, f64); 10] = [
    (1.0, 12.706),
    (1.5, 6.017),
    (2.0, 4.303),
    (3.0, 3.182),
    (4.0, 2.776),
    (6.0, 2.447),
    (10.0, 2.228),
    (15.0, 2.131),
    (30.0, 2.042),
    (f64::INFINITY, 1.960),
];
/// Fewer say too little about their own correlation.
const LEAST_BATCHES: usize = 8;
/// A series is taken to be worth at least this many independent values. With two, a chance trend among a few runs would
/// hide even a change of five standard deviations.
const LEAST_INDEPENDENT: f64 = 3.0;
/// Sums of the same counts in another order differ by this share at most.
const ROUNDING: f64 = 1e-9;

/// It interpolates in 1 / `degrees`, which errs on the high side.
fn t_quantile(degrees: f64) -> f64 {
    let upper = T_QUANTILES.iter().position(|&(known, _)| degrees <= known).unwrap_or(0).max(1);
    let [(few, high), (many, low)] = [T_QUANTILES[upper - 1], T_QUANTILES[upper]];
    high + (low - high) * (1.0 / few - 1.0 / degrees) / (1.0 / few - 1.0 / many)
}

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

/// The mean square distance from the mean.
fn scatter(values: &[f64]) -> f64 {
    let centre = mean(values);
    values.iter().map(|value| (value - centre).powi(2)).sum::<f64>() / values.len() as f64
}

/// The variance of the mean of a series, taken as one in which each value keeps a share of the one before (AR(1)).
fn variance_of_mean(series: &[f64]) -> f64 {
    let count = series.len() as f64;
    let centre = mean(series);
    let covariance = series.windows(2).map(|pair| (pair[0] - centre) * (pair[1] - centre)).sum::<f64>() / count;
    let seen = covariance / scatter(series).max(f64::MIN_POSITIVE);
    // A short series understates its correlation, by about this much.
    let correlation = (seen + (1.0 + 4.0 * seen) / count).clamp(0.0, 1.0);
    let later: f64 = (1..series.len()).map(|lag| (1.0 - lag as f64 / count) * correlation.powi(lag as i32)).sum();
    let independent = (count / (1.0 + 2.0 * later)).max(LEAST_INDEPENDENT.min(count));
    scatter(series) / (independent - 1.0)
}

/// How many independent values a series of two or more is worth. A slow drift hides behind fast jitter, and shows in
/// the means of batches, so batches of each size have their say and the least hopeful stands.
pub fn effective_count(series: &[f64]) -> f64 {
    let mut variance = variance_of_mean(series);
    let mut batches = series.to_vec();
    while batches.len() >= 2 * LEAST_BATCHES {
        batches = batches.chunks_exact(2).map(mean).collect();
        variance = variance.max(variance_of_mean(&batches));
    }
    let count = series.len() as f64;
    if variance > 0.0 { (1.0 + scatter(series) / variance).max(LEAST_INDEPENDENT).min(count) } else { count }
}

/// The uncertainty of a mean.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Noise {
    variance: f64,
    degrees_of_freedom: f64,
}

impl Noise {
    /// For `count` values with this sample standard deviation, which are worth `effective` independent ones.
    pub fn of_spread(stddev: f64, count: f64, effective: f64) -> Option<Self> {
        let degrees_of_freedom = effective.min(count) - 1.0;
        let variance = stddev.powi(2) * (count - 1.0) / count / degrees_of_freedom;
        (degrees_of_freedom >= 1.0 && variance.is_finite()).then_some(Self { variance, degrees_of_freedom })
    }

    /// For values in the order in which they were measured.
    pub fn of_series(series: &[f64]) -> Option<Self> {
        let count = series.len() as f64;
        if series.len() < 2 {
            return None;
        }
        Self::of_spread((scatter(series) * count / (count - 1.0)).sqrt(), count, effective_count(series))
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Estimate {
    pub mean: f64,
    pub noise: Noise,
}

impl Estimate {
    fn variance(self) -> f64 {
        self.noise.variance.max((ROUNDING * self.mean).powi(2))
    }
}

/// In percent of the first mean.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Interval {
    pub low: f64,
    pub high: f64,
}

/// What can be said of a change with 95 % confidence.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Confidence {
    pub is_significant: bool,
    /// `None` if the first mean may be 0, so that the change has no bound in percent.
    pub interval: Option<Interval>,
}

impl Confidence {
    /// Student's test of the differences within pairs of A and B, and Fieller's interval for their ratio to A.
    pub fn of_pairs(pairs: &[[f64; 2]]) -> Option<Self> {
        let (of_a, differences): (Vec<f64>, Vec<f64>) = pairs.iter().map(|[a, b]| (*a, b - a)).unzip();
        // Few runs of a real command are far from normal, and the caution of `of_series` covers that.
        let degrees = Noise::of_series(&differences)?.degrees_of_freedom;
        let (a, difference) = (mean(&of_a), mean(&differences));
        let scale = t_quantile(degrees).powi(2) / degrees;
        let products = Vec::from_iter(of_a.iter().zip(&differences).map(|(x, y)| (x - a) * (y - difference)));
        let excess = difference.powi(2) - (scale * scatter(&differences)).max((ROUNDING * a).powi(2));
        let divisor = a.powi(2) - scale * scatter(&of_a);
        let middle = a * difference - scale * mean(&products);
        let interval = match divisor > 0.0 {
            true => {
                let margin = (middle.powi(2) - divisor * excess).max(0.0).sqrt() / divisor;
                let change = middle / divisor * a.signum();
                Some(Interval { low: 100.0 * (change - margin), high: 100.0 * (change + margin) })
            }
            false => pairs.iter().all(|pair| *pair == [0.0; 2]).then_some(Interval { low: 0.0, high: 0.0 }),
        };
        Some(Self { is_significant: excess > 0.0, interval })
    }

    /// Welch's test, and Fieller's interval for the ratio, which leaves out 0 % just when the test is significant.
    pub fn of_change(a: Estimate, b: Estimate) -> Self {
        let variance = a.variance() + b.variance();
        if variance == 0.0 {
            // Both are 0 in every run.
            return Self { is_significant: false, interval: Some(Interval { low: 0.0, high: 0.0 }) };
        }
        let weight = |side: Estimate| (side.variance() / variance).powi(2) / side.noise.degrees_of_freedom;
        let t_squared = t_quantile(1.0 / (weight(a) + weight(b))).powi(2);
        let divisor = a.mean.powi(2) - t_squared * a.variance();
        let interval = (divisor > 0.0).then(|| {
            let margin = (t_squared * (b.mean.powi(2) * a.variance() + divisor * b.variance())).sqrt() / divisor;
            let change = (a.mean * b.mean / divisor - 1.0) * a.mean.signum();
            Interval { low: 100.0 * (change - margin), high: 100.0 * (change + margin) }
        });
        Self { is_significant: (b.mean - a.mean).powi(2) > t_squared * variance, interval }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn independent(mean: f64, stddev: f64, runs: f64) -> Estimate {
        Estimate { mean, noise: Noise::of_spread(stddev, runs, runs).unwrap() }
    }

    #[test]
    fn independent_runs_get_the_textbook_test() {
        // With 6 runs a side there are 10 degrees of freedom, and the margin is 2.228 * sqrt(2 * 3 * 3 / 6) = 3.859.
        let change = |to| Confidence::of_change(independent(100.0, 3.0, 6.0), independent(to, 3.0, 6.0));
        assert!(!change(103.85).is_significant && change(103.87).is_significant);
        assert!(change(103.85).interval.unwrap().low < 0.0 && change(103.87).interval.unwrap().low > 0.0);
        let Interval { low, high } = change(110.0).interval.unwrap();
        assert_eq!(format!("{low:.2} {high:.2}"), "6.02 14.14");
    }

    #[test]
    fn pairs_get_the_textbook_test_whatever_they_share() {
        // The differences deviate by 1.095, so with 5 degrees of freedom the margin is 2.571 * 1.095 / sqrt(6) = 1.15.
        let change = |by: f64, drift: f64| {
            let pair =
                |index: i32| [0.0, by + f64::from(index % 2 * 2 - 1)].map(|own| own + 100.0 + drift * f64::from(index));
            Confidence::of_pairs(&Vec::from_iter((0..6).map(pair))).unwrap()
        };
        for drift in [0.0, 30.0] {
            assert!(!change(1.14, drift).is_significant && change(1.17, drift).is_significant);
            assert!(change(1.14, drift).interval.unwrap().low < 0.0 && change(1.17, drift).interval.unwrap().low > 0.0);
        }
        let Interval { low, high } = change(10.0, 0.0).interval.unwrap();
        assert_eq!(format!("{low:.1} {high:.1}"), "8.8 11.2");
        assert_eq!(Confidence::of_pairs(&[[1.0, 2.0]]), None);
        assert!(!Confidence::of_pairs(&[[0.3, 0.1 + 0.2]; 5]).unwrap().is_significant);
    }

    #[test]
    fn a_mean_that_may_be_zero_gives_no_percentage() {
        let change = Confidence::of_change(independent(1.0, 3.0, 6.0), independent(50.0, 3.0, 6.0));
        assert_eq!(change, Confidence { is_significant: true, interval: None });
    }

    #[test]
    fn rounding_is_no_change_and_one_value_has_no_noise() {
        assert!(!Confidence::of_change(independent(0.3, 0.0, 5.0), independent(0.1 + 0.2, 0.0, 5.0)).is_significant);
        assert_eq!(Noise::of_series(&[1.0]), None);
    }

    #[test]
    fn a_drift_is_worth_few_runs() {
        let drift: Vec<f64> = (0..40).map(f64::from).collect();
        let jitter: Vec<f64> = (0..40).map(|run| f64::from(run % 2)).collect();
        assert!(effective_count(&drift) < 3.5 && effective_count(&jitter) > 39.0);
    }
}
