// usage: chain MILLISECONDS. Spends that long in main > Till::ring > [mix] > hot.
use std::time::{Duration, Instant};

struct Till(u64);

#[inline(never)]
fn hot(total: &mut u64) {
    for i in 0..1_000_000 {
        unsafe { std::ptr::write_volatile(total, i) };
    }
}

#[inline(always)]
fn mix(total: &mut u64) {
    hot(total);
    *total += 1;
}

impl Till {
    #[inline(never)]
    fn ring(&mut self) {
        mix(&mut self.0);
    }
}

fn main() {
    let milliseconds = std::env::args().last().unwrap().parse().unwrap();
    let end = Instant::now() + Duration::from_millis(milliseconds);
    let mut till = Till(0);
    while Instant::now() < end {
        till.ring();
    }
}
