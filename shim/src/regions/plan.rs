//! Reads the plan, and looks each context up in it once.

use crate::frames::context::Context;
use crate::program;
use crate::system::kernel::File;
use rustc_hash::FxHashMap;
use stackable_format::plan::{self as format, Header, NONE, Node};
use stackable_format::{Place, Role};
use zerocopy::FromBytes;

/// What to do with the objects of a context.
#[derive(Clone, Copy)]
pub struct Order {
    pub target: u32,
    /// The index in the context of the frame whose end releases them; `None` for the process's.
    pub frame: Option<u32>,
    pub is_mature: bool,
    pub has_revivals: bool,
}

pub struct Plan {
    pub header: Header,
    modules: Vec<u64>,
    /// Each node with its number, by its parent and place.
    nodes: FxHashMap<(u32, Place), (u32, Node)>,
    /// The plan's number for each module of the process, by id; `None` for the shim.
    numbers: FxHashMap<u32, Option<u32>>,
    /// By the context's id.
    orders: FxHashMap<u32, Option<Order>>,
}

impl Plan {
    pub fn read(path: &[u8]) -> Option<Plan> {
        let file = File::open(path, libc::O_RDONLY).ok()?;
        let mut bytes = vec![0; file.status().ok()?.st_size as usize];
        (file.read(&mut bytes) == Ok(bytes.len())).then_some(())?;
        let (header, rest) = Header::read_from_prefix(&bytes).ok()?;
        let (modules, nodes) = rest.split_at_checked(header.modules as usize * size_of::<u64>())?;
        let nodes = each::<Node>(nodes).zip(format::FIRST_NODE..);
        Some(Plan {
            header,
            modules: each(modules).collect(),
            nodes: (nodes.map(|(node, number)| ((node.parent, node.place), (number, node))))
                .collect(),
            numbers: FxHashMap::default(),
            orders: FxHashMap::default(),
        })
    }

    pub fn order(&mut self, context: &'static Context) -> Option<Order> {
        if let Some(&order) = self.orders.get(&context.id) {
            return order;
        }
        let planned = |(place, index): (Place, u32)| {
            Some((
                Place::new(self.number(place.module())?, place.offset()),
                index,
            ))
        };
        let chain: Vec<_> = context.places().zip(0..).filter_map(planned).collect();
        let order = self.find(format::STACKABLE, &chain);
        let order = order.or_else(|| self.find(format::CLUSTERED, &chain));
        self.orders.insert(context.id, order);
        order
    }

    /// `chain` has the plan's places, each with its index in the context.
    fn find(&self, root: u32, chain: &[(Place, u32)]) -> Option<Order> {
        let mut at = root;
        for (place, _) in chain {
            let (number, node) = self.nodes.get(&(at, *place))?;
            if node.target != NONE {
                return Some(Order {
                    target: node.target,
                    frame: chain.get(node.frame as usize).map(|it| it.1),
                    is_mature: root == format::CLUSTERED,
                    has_revivals: node.has_revivals != 0,
                });
            }
            at = *number;
        }
        None
    }

    /// A module that the plan lacks gets a number that none of its places has.
    fn number(&mut self, id: u32) -> Option<u32> {
        let modules = &self.modules;
        let look_up = |program: &mut program::Program| {
            let Some(module) = program.modules.iter().find(|module| module.id == id) else {
                return Some(0);
            };
            let key = format::module_key(&String::from_utf8_lossy(&module.path), module.build_id());
            let position = modules.iter().position(|&each| each == key);
            (module.role != Role::Shim).then(|| position.unwrap_or(modules.len()) as u32 + 1)
        };
        *(self.numbers.entry(id)).or_insert_with(|| program::with(look_up).flatten())
    }
}

fn each<T: FromBytes>(bytes: &[u8]) -> impl Iterator<Item = T> {
    bytes
        .chunks_exact(size_of::<T>())
        .flat_map(T::read_from_bytes)
}
