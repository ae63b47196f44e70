//! An ELF string table, of which a block is read when a string in it is first needed.

use super::extent::Extent;
use memchr::memchr;
use std::sync::OnceLock;

const BLOCK_BYTES: usize = 4096;
/// Enough, beyond a block's end, for the rest of most strings.
const SPARE_BYTES: usize = 256;

#[derive(Default)]
pub struct Strings {
    extent: Extent,
    /// Each runs on to the end of the last string that starts in it.
    blocks: Vec<OnceLock<Option<Vec<u8>>>>,
}

impl Strings {
    pub fn new(extent: Extent) -> Strings {
        let blocks = vec![OnceLock::new(); (extent.length() as usize).div_ceil(BLOCK_BYTES)];
        Strings { extent, blocks }
    }

    pub fn get(&self, offset: u32) -> Option<&str> {
        let (index, within) = (offset as usize / BLOCK_BYTES, offset as usize % BLOCK_BYTES);
        let block = self.blocks.get(index)?.get_or_init(|| self.read(index));
        let rest = block.as_ref()?.get(within..)?;
        str::from_utf8(&rest[..memchr(0, rest)?]).ok()
    }

    fn read(&self, index: usize) -> Option<Vec<u8>> {
        let (start, mut wanted) = ((index * BLOCK_BYTES) as u64, BLOCK_BYTES + SPARE_BYTES);
        loop {
            let block = self.extent.read_up_to(start, wanted as u64)?;
            if block.len() < wanted || block[BLOCK_BYTES - 1..].contains(&0) {
                return Some(block);
            }
            wanted *= 2;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_string_may_span_blocks_but_must_end() {
        let long = "x".repeat(3 * BLOCK_BYTES);
        let strings = Strings::new(Extent::holding(format!("a\0{long}\0b\0c").as_bytes()));
        let after = long.len() as u32 + 3;
        assert_eq!(
            [0, 2, after - 2, after, after + 2, u32::MAX].map(|offset| strings.get(offset)),
            [Some("a"), Some(&*long), Some("x"), Some("b"), None, None]
        );
    }
}
