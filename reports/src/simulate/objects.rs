//! The table of live objects. A program that never frees uses ever new numbers, so pages whose
//! objects have all died are dropped.

use stackable_format::trace;

const PAGE: usize = 256;

/// Where an object was born.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Area {
    #[default]
    Heap,
    Stack,
    Cluster,
}

#[derive(Clone, Copy, Default)]
pub struct Object {
    /// In the heap its birth; elsewhere the index of its frame.
    pub at: u64,
    /// 0 once it is dead.
    pub size: u64,
    /// Outside the heap, the pointers into the heap that it holds.
    pub roots: u32,
    pub area: Area,
}

#[derive(Default)]
pub struct Objects {
    pages: Vec<Option<Box<[Object; PAGE]>>>,
    /// How many more pages may be made before the dead ones are dropped.
    allowance: usize,
}

impl Objects {
    /// The object with this number, or the one that last had it, if that is still known.
    #[inline(always)]
    pub fn get(&mut self, number: trace::Object) -> Option<&mut Object> {
        let page = self.pages.get_mut(number as usize / PAGE)?.as_mut()?;
        Some(&mut page[number as usize % PAGE])
    }

    #[inline(always)]
    pub fn live(&mut self, number: trace::Object) -> Option<&mut Object> {
        self.get(number).filter(|object| object.size > 0)
    }

    #[inline(always)]
    pub fn set(&mut self, number: trace::Object, object: Object) {
        match self.get(number) {
            Some(entry) => *entry = object,
            None => self.add_page(number as usize / PAGE)[number as usize % PAGE] = object,
        }
    }

    #[cold]
    fn add_page(&mut self, index: usize) -> &mut [Object; PAGE] {
        if self.allowance == 0 {
            for page in &mut self.pages {
                page.take_if(|page| page.iter().all(|object| object.size == 0));
            }
            // In proportion to what the next look will cost.
            self.allowance = 64 + self.page_count() + self.pages.len() / PAGE;
        }
        self.allowance -= 1;
        if index >= self.pages.len() {
            self.pages.resize_with(index + 1, || None);
        }
        self.pages[index].insert(Box::new([Object::default(); PAGE]))
    }

    fn page_count(&self) -> usize {
        self.pages.iter().flatten().count()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn memory_follows_the_live_objects() {
        let mut objects = Objects::default();
        let sized = |size| Object {
            size,
            ..Object::default()
        };
        objects.set(1, sized(5));
        for number in 2..1_000_000 {
            objects.set(number, sized(8));
            objects.set(number, sized(0));
        }
        assert!(objects.page_count() < 100);
        assert_eq!(objects.live(1).map(|it| it.size), Some(5));
    }
}
