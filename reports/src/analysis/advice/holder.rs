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
        let each = self.storage.bytes();
        if self.is_reused() {
            0
        } else {
            each * self.live.objects.max(1)
        }
    }

    /// How many objects it keeps from the allocator.
    pub fn saves(&self) -> u64 {
        let all = self.objects.objects;
        match self.storage {
            _ if self.is_reused() => all.saturating_sub(self.live.objects),
            Storage::Local(_) => all,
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
            Storage::Arena(_) => self.arena(),
            _ => self.on_stack(),
        }
    }

    fn on_stack(&self) -> String {
        let (bytes, live) = (self.storage.bytes(), self.live.objects);
        let size = exactly(bytes);
        let one = match (self.language, self.shape, self.storage) {
            (_, Shape::Spill, _) => return format!("an inline buffer that is {size} larger"),
            (Cpp, Shape::Text | Shape::Vector | Shape::Nodes, _) => {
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
            (_, Shape::Boxed, Storage::Local(_)) => format!("a plain value of {size}"),
            (_, _, Storage::Local(_)) => format!("a local of {size}"),
            (C, ..) => format!("a local `char[{bytes}]`, with `malloc` for what is larger"),
            _ => format!("a local buffer of {size}, with the heap for what is larger"),
        };
        match live {
            ..=1 => one,
            _ => format!("{one}, for each of up to {live} alive at once"),
        }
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
        format!("one {what} that is kept and reused")
    }

    fn arena(&self) -> String {
        let arena = match (self.language, self.shape) {
            (Rust, _) => "a `bumpalo::Bump`".into(),
            (Cpp, Shape::Text | Shape::Vector | Shape::Nodes) => format!(
                "{} on a `std::pmr::monotonic_buffer_resource`",
                self.pmr_container()
            ),
            (Cpp, _) => "a `std::pmr::monotonic_buffer_resource`".into(),
            (C, _) => "an arena, such as an `obstack`,".into(),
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
        })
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
