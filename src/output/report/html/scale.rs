//! From values to places along one axis of a chart.

use crate::base::units::compact;
use std::ops::Range;

const MOST_STEPS: f64 = 5.0;
/// An axis spans at least this share of its values, so that a ripple does not look like a swing.
const LEAST_SPAN: f64 = 0.2;
/// In seconds.
const TIME_STEPS: [f64; 15] = [1., 2., 5., 10., 15., 30., 60., 120., 300., 600., 900., 1800., 3600., 7200., 21600.];

pub struct Scale {
    values: Range<f64>,
    pixels: Range<f64>,
    step: f64,
}

/// 1, 2 or 5 times a power of ten.
fn round_step(span: f64) -> f64 {
    let least = span / MOST_STEPS;
    let power = 10f64.powf(least.log10().floor());
    [1.0, 2.0, 5.0].into_iter().map(|factor| factor * power).find(|&step| step >= least).unwrap_or(10.0 * power)
}

impl Scale {
    /// From one round number to another. `None` without a value.
    pub fn around(values: impl Iterator<Item = f64>, pixels: Range<f64>) -> Option<Self> {
        let (low, high) = values.map(|value| (value, value)).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))?;
        let padding = (LEAST_SPAN * high.abs() - (high - low)).max(0.0) / 2.0;
        let start = if low < 0.0 { low - padding } else { (low - padding).max(0.0) };
        let end = if high + padding > start { high + padding } else { start + 1.0 };
        let step = round_step(end - start);
        let values = (start / step).floor() * step..(end / step).ceil() * step;
        (values.end - values.start).is_normal().then_some(Self { values, pixels, step })
    }

    pub fn of_time(seconds: f64, pixels: Range<f64>) -> Self {
        let end = seconds.max(1e-3);
        let of_clock = TIME_STEPS.into_iter().find(|&step| end > 2.0 && step >= end / (MOST_STEPS + 2.0));
        let of_days = || 86_400.0 * (end / 86_400.0 / MOST_STEPS).ceil();
        let step = of_clock.unwrap_or_else(|| if end > 2.0 { of_days() } else { round_step(end) });
        Self { values: 0.0..end, pixels, step }
    }

    /// To a tenth of a pixel, which keeps a page small.
    pub fn place(&self, value: f64) -> f64 {
        let share = (value - self.values.start) / (self.values.end - self.values.start);
        ((self.pixels.start + share * (self.pixels.end - self.pixels.start)) * 10.0).round() / 10.0
    }

    /// With as many decimals as the step has.
    pub fn label(&self, tick: f64) -> String {
        let decimals = (-self.step.log10() - 1e-6).ceil().max(0.0) as usize;
        if tick.abs() < 1e5 && decimals < 5 { format!("{tick:.decimals$}") } else { compact(tick) }
    }

    pub fn ticks(&self) -> impl Iterator<Item = f64> {
        let count = ((self.values.end - self.values.start) / self.step + 1e-6) as u32;
        (0..=count).map(|index| self.values.start + f64::from(index) * self.step)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ticks_are_round_and_enclose_the_values() {
        let scale = |values: &[f64]| Scale::around(values.iter().copied(), 100.0..0.0);
        let ticks = |values: &[f64]| Vec::from_iter(scale(values).unwrap().ticks());
        assert_eq!(ticks(&[41.0, 97.0]), [40.0, 60.0, 80.0, 100.0]);
        assert_eq!(ticks(&[200.0, 200.1]), [180.0, 190.0, 200.0, 210.0, 220.0, 230.0]);
        assert_eq!(scale(&[41.0, 97.0]).unwrap().place(55.0), 75.0);
        assert_eq!(ticks(&[0.0]).len(), 6);
        assert_eq!(scale(&[2.6, 3.5]).unwrap().label(3.0), "3.0");
        assert!(scale(&[]).is_none() && scale(&[f64::MIN, f64::MAX]).is_none());
        assert_eq!(Vec::from_iter(Scale::of_time(601.0, 0.0..1.0).ticks()), [0.0, 120.0, 240.0, 360.0, 480.0, 600.0]);
    }
}
