//! Names the storage for a site's objects as its language has it.

use super::storage::{Obstacle, Storage};
use crate::Language::{self, C, Cpp, Rust};
use crate::analysis::movable::{Live, Movable};
use crate::analysis::shape::Shape;
use crate::symbols::last_segment;
use crate::words::{counted, number};

/// Storage for some objects, with all that is needed to name it.
#[derive(Clone, Copy)]
pub struct Holder<'a> {
    pub language: Language,
    pub shape: Shape,
    pub objects: &'a Movable<'a>,
    pub storage: Storage,
    pub live: Live,
    pub recurses: bool,
}

/// Whether the objects are those of a container that has a `std::pmr` twin.
pub fn has_pmr_twin(language: Language, shape: Shape) -> bool {
    language == Cpp && matches!(shape, Shape::Text | Shape::Vector | Shape::Nodes)
}

pub fn exactly(bytes: u64) -> String {
    counted(bytes, "byte", "bytes")
}

impl Holder<'_> {
    /// Whether the objects take turns in heap buffers that are kept.
    pub fn is_reused(&self) -> bool {
        matches!(self.shape, Shape::Lines | Shape::Reusable(_))
            || matches!(
                self.storage,
                Storage::Arena(Obstacle::Large | Obstacle::Room)
            )
    }

    /// What it adds to one frame.
    pub fn frame_bytes(&self) -> u64 {
        if self.is_reused() {
            0
        } else {
            self.storage.bytes(self.live.objects)
        }
    }

    /// How many objects it keeps from the allocator.
    pub fn saves(&self) -> u64 {
        let all = self.objects.objects;
        match self.storage {
            _ if self.is_reused() => all.saturating_sub(self.live.objects),
            Storage::Local(_) | Storage::Region(_) => all,
            Storage::Buffer(bytes) => self.objects.sizes.within(bytes).min(all),
            Storage::Arena(_) => all - 1,
        }
    }

    /// Whether it is a value that a function can return.
    pub fn is_value(&self) -> bool {
        let is_value = match self.shape {
            Shape::Text | Shape::Vector => self.language == Rust,
            _ => self.shape == Shape::Boxed && matches!(self.storage, Storage::Local(_)),
        };
        is_value && self.frame_bytes() > 0
    }

    /// A noun phrase.
    pub fn name(&self) -> String {
        match self.storage {
            _ if self.is_reused() => self.reused(),
            Storage::Arena(obstacle) => self.arena(obstacle),
            _ => self.on_stack(),
        }
    }

    fn on_stack(&self) -> String {
        let (bytes, live) = (self.storage.bytes(1), self.live.objects);
        let size = exactly(bytes);
        let one = match (self.language, self.shape, self.storage) {
            (_, Shape::Spill, _) => return format!("an inline buffer that is {size} larger"),
            _ if has_pmr_twin(self.language, self.shape) => {
                return format!(
                    "{} on a `std::pmr::monotonic_buffer_resource` over a fresh local `std::byte[{}]`",
                    self.pmr_container(),
                    self.frame_bytes()
                );
            }
            (Rust, Shape::Text | Shape::Vector, _) => small_vec(self.shape, self.objects, bytes),
            (Rust, Shape::Nodes, _) => {
                let size = exactly(self.frame_bytes());
                return format!("a `SmallVec` of the entries, with {size} inline");
            }
            (_, Shape::Closure, _) => {
                "a local lambda that outlives the `std::function`, given to it by `std::ref`".into()
            }
            (_, Shape::Boxed, Storage::Local(_)) => format!("a plain value of {size}"),
            (_, _, Storage::Local(_)) => format!("a local of {size}"),
            (C, ..) => format!("a local array of {size}, with `malloc` for what is larger"),
            _ => format!("a local buffer of {size}, with the heap for what is larger"),
        };
        for_each(one, live)
    }

    fn pmr_container(&self) -> &'static str {
        match self.shape {
            Shape::Text => "a `std::pmr::string`",
            Shape::Vector => "a `std::pmr::vector`",
            _ => "the container's `std::pmr` twin",
        }
    }

    fn reused(&self) -> String {
        let what = match (self.language, self.shape) {
            (_, Shape::Lines) => "buffer, filled by `read_line` or `read_until`,",
            (_, Shape::Reusable(what)) => what,
            (Rust, Shape::Text) => "`String`",
            (Rust, Shape::Vector) => "`Vec`",
            (Cpp, Shape::Text) => "`std::string`",
            (Cpp, Shape::Vector) => "`std::vector`",
            _ => "heap buffer",
        };
        // A C++ container has two buffers while it grows.
        let grows = self.language == Cpp && self.shape != Shape::Bare && !self.objects.is_fixed();
        let live = match self.objects.seen_live.min(self.live.objects) {
            2 if grows => 1,
            live => live,
        };
        let each = for_each(format!("one {what} that is kept and reused"), live);
        match self.recurses {
            true => format!("{each}, at each level of the recursion"),
            false => each,
        }
    }

    fn arena(&self, obstacle: Obstacle) -> String {
        let resource = match obstacle {
            Obstacle::Many => {
                "a `std::pmr::monotonic_buffer_resource` over a heap buffer that is kept, and \
                 `release` it once they are dead"
            }
            _ => "a `std::pmr::unsynchronized_pool_resource` that is kept and reused",
        };
        let arena = match (self.language, self.shape) {
            _ if has_pmr_twin(self.language, self.shape) => {
                return format!("{} on {resource}", self.pmr_container());
            }
            (Cpp, _) => return resource.into(),
            (Rust, Shape::Text) => "a `bumpalo::collections::String` in a `Bump`",
            (Rust, Shape::Vector) => "a `bumpalo::collections::Vec` in a `Bump`",
            (Rust, Shape::Nodes) => "a `bumpalo::collections::Vec` of the entries in a `Bump`",
            (Rust, _) => "a `bumpalo::Bump`",
            (C, _) => "an arena, such as an `obstack`,",
        };
        format!("{arena} that is reset once they are dead")
    }

    /// Why the stack will not do, if it will not.
    pub fn obstacle(&self, depth: Option<u64>) -> Option<String> {
        let Storage::Arena(obstacle) = self.storage else {
            return None;
        };
        Some(match (obstacle, depth) {
            (Obstacle::Recursion, None) => "its frame may be part of a recursion".into(),
            (Obstacle::Recursion, Some(depth)) => {
                format!(
                    "it is part of a recursion up to {} frames deep",
                    number(depth)
                )
            }
            (Obstacle::Many, _) => format!(
                "up to {} ({}) are alive at once",
                number(self.live.objects),
                crate::words::bytes(self.live.bytes)
            ),
            (Obstacle::Large, _) => {
                format!("they take up to {} each", exactly(self.objects.max_size))
            }
            (Obstacle::Room, _) => "little of it may be left here".into(),
            (Obstacle::Erasure, _) => {
                "they are erased along the way, and a buffer there never reuses memory".into()
            }
        })
    }
}

fn for_each(one: String, live: u64) -> String {
    match live {
        ..=1 => one,
        _ => format!("{one}, for each of up to {} alive at once", number(live)),
    }
}

/// The Rust type that holds `bytes` of some text or of a vector inline.
pub fn small_vec(shape: Shape, objects: &Movable<'_>, bytes: u64) -> String {
    const LONGEST_NAME: usize = 24;
    match (shape, objects.element()) {
        (Shape::Text, _) => format!("a `SmallString<[u8; {bytes}]>`"),
        (_, None) => format!("a `SmallVec<[T; {bytes} / size_of::<T>()]>`"),
        (_, Some(element)) => {
            let name = Some(without_paths(element.name));
            let name = name.filter(|it| (1..=LONGEST_NAME).contains(&it.len()));
            let length = bytes.div_ceil(element.size);
            format!(
                "a `SmallVec<[{}; {length}]>`",
                name.as_deref().unwrap_or("T")
            )
        }
    }
}

/// `Vec<alloc::string::String, alloc::alloc::Global>` is `Vec<String>`.
fn without_paths(name: &str) -> String {
    let is_between = |letter: char| !(letter.is_alphanumeric() || "_:".contains(letter));
    let short: String = name.split_inclusive(is_between).map(last_segment).collect();
    short.replace(", Global>", ">")
}

#[cfg(test)]
mod tests {
    #[test]
    fn types_lose_their_paths() {
        let name = "(&str, alloc::vec::Vec<alloc::string::String, alloc::alloc::Global>)";
        assert_eq!(super::without_paths(name), "(&str, Vec<String>)");
    }
}
