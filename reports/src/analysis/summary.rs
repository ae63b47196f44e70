//! The totals, which follow from the sites and their tallies.

use super::histograms::{Sizes, lifetime_bins};
use super::tallies::Tallies;
use crate::{Collected, Share, Site, Summary};

/// `counted` says whether every process counted references.
pub fn summary(
    sites: &[Site],
    tallies: &Tallies<'_>,
    counted: bool,
    collector: Option<Collected>,
) -> Summary {
    let total = |count: fn(&Site) -> u64| sites.iter().map(count).sum::<u64>();
    let (objects, bytes) = (total(|site| site.objects), total(|site| site.bytes));
    let collectible = objects - total(|site| site.alive_at_exit);
    let share = |is_stackable: fn(&&Site) -> bool, holds: fn(&&Site) -> bool| {
        let advice = || sites.iter().filter(holds).map(|site| &site.advice);
        let chosen = || sites.iter().filter(is_stackable);
        let mut share = Share {
            objects: chosen().map(|site| site.objects).sum(),
            bytes: chosen().map(|site| site.bytes).sum(),
            sites: chosen().count() as u64,
            objects_saved: advice().map(|it| it.objects_saved).sum(),
            calls_saved: advice().map(|it| it.calls_saved).sum(),
            seconds_saved: advice().fold(0.0, |sum, it| sum + it.seconds_saved),
            ..Share::default()
        };
        share.objects_percent = percent(share.objects, collectible);
        share.bytes_percent = percent(share.bytes, bytes);
        share.calls_saved_percent = percent(share.calls_saved, total(|site| site.calls));
        share.sites_percent = percent(share.sites, sites.len() as u64);
        share
    };
    let mut sizes = Sizes::default();
    tallies.values().for_each(|it| sizes.merge(&it.sizes));
    let lifetimes =
        std::array::from_fn(|class| tallies.values().map(|it| it.lifetimes[class]).sum());
    Summary {
        objects,
        bytes,
        collectible,
        calls: total(|site| site.calls),
        sizes: sizes.bins(),
        lifetimes: lifetime_bins(&lifetimes),
        sites: sites.len() as u64,
        revived: total(|site| site.revived),
        conservative: counted.then(|| {
            share(
                |site| site.conservative == Some(true),
                |site| site.advice.conservative,
            )
        }),
        collector,
        optimistic: share(|site| site.optimistic, |_| true),
    }
}

pub fn percent(part: u64, whole: u64) -> f64 {
    part as f64 * 100.0 / whole.max(1) as f64
}
