//! The index by which the loader finds a dynamic symbol's name.
//!
//! ```text
//! .gnu.hash = buckets' count | first symbol | filter's size | shift | filter | buckets | chains
//! ```

use object::elf::gnu_hash;

/// The indexes of the symbols that may have this name, or `None` if the section holds no index.
pub fn candidates(section: &[u8], name: &str) -> Option<impl Iterator<Item = u64>> {
    let (header, rest) = section.as_chunks::<4>().0.split_first_chunk()?;
    let [buckets, first, filter, _] = header.map(u32::from_le_bytes);
    let (starts, chains) = (rest.get(2 * filter as usize..)?).split_at_checked(buckets as usize)?;
    let hash = gnu_hash(name.as_bytes());
    let start = u32::from_le_bytes(starts[hash.checked_rem(buckets)? as usize]);
    // An empty bucket holds 0, which is before the first symbol.
    let chain = (start.checked_sub(first)).and_then(|index| chains.get(index as usize..));
    // The lowest bit of a hash is replaced by one that marks the end of its chain.
    let mut chains = chain
        .unwrap_or_default()
        .split_inclusive(|it| it[0] & 1 != 0);
    let chain = (u64::from(start)..).zip(chains.next().unwrap_or_default());
    let alike = chain.filter(move |&(_, &each)| u32::from_le_bytes(each) | 1 == hash | 1);
    Some(alike.map(|(index, _)| index))
}
