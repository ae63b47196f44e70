//! The totals, which follow from the sites alone.

use crate::{Share, Site, Summary};

/// `counted` says whether every process counted references.
pub fn summary(sites: &[Site], counted: bool) -> Summary {
    let total = |count: fn(&Site) -> u64| sites.iter().map(count).sum::<u64>();
    let (objects, bytes) = (total(|site| site.objects), total(|site| site.bytes));
    let collectible = objects - total(|site| site.alive_at_exit);
    let share = |is_stackable: fn(&&Site) -> bool| {
        let chosen = || sites.iter().filter(is_stackable);
        let mut share = Share {
            objects: chosen().map(|site| site.objects).sum(),
            bytes: chosen().map(|site| site.bytes).sum(),
            sites: chosen().count() as u64,
            ..Share::default()
        };
        share.objects_percent = percent(share.objects, collectible);
        share.bytes_percent = percent(share.bytes, bytes);
        share.sites_percent = percent(share.sites, sites.len() as u64);
        share
    };
    Summary {
        objects,
        bytes,
        collectible,
        sites: sites.len() as u64,
        revived: total(|site| site.revived),
        conservative: counted.then(|| share(|site| site.conservative == Some(true))),
        optimistic: share(|site| site.optimistic),
    }
}

fn percent(part: u64, whole: u64) -> f64 {
    part as f64 * 100.0 / whole.max(1) as f64
}
