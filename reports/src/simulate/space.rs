//! A space: the objects that were born in one span of the heap's clock, as sums.
//!
//! Every collector here keeps objects in the order of their births. So an object's birth says which
//! space it is in, and a collection takes the same time however many objects survive it.

/// The bytes of some objects.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Bytes {
    /// Dead ones included.
    pub used: u64,
    pub live: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Space {
    /// The earliest birth that it may hold. It ends where the next space starts.
    pub first: u64,
    /// 0 is the youngest.
    pub generation: usize,
    pub small: Bytes,
    /// What lies in the large-object space, if the heap has one.
    pub large: Bytes,
    /// The stores of pointers to its objects, in older generations or outside the heap.
    pub remembered: u64,
    /// The stores in its objects since it was replicated.
    pub logged: u64,
    /// The bytes that were live when it was replicated.
    pub replica: Option<u64>,
}

impl Space {
    pub fn used(&self) -> u64 {
        self.small.used + self.large.used
    }

    pub fn live(&self) -> u64 {
        self.small.live + self.large.live
    }

    /// Takes in the objects of the next younger space.
    pub fn absorb(&mut self, younger: Space) {
        for (sum, more) in [
            (&mut self.small, younger.small),
            (&mut self.large, younger.large),
        ] {
            sum.used += more.used;
            sum.live += more.live;
        }
        self.remembered += younger.remembered;
    }
}

/// The bytes in some spaces, dead ones included.
pub fn used(spaces: &[Space]) -> u64 {
    spaces.iter().map(Space::used).sum()
}

pub fn live(spaces: &[Space]) -> u64 {
    spaces.iter().map(Space::live).sum()
}
