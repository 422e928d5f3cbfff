//! The state of the layers above, which lives under the library's lock though the library cannot name it.

use std::any::{Any, TypeId};

/// At most one value of each type. Each is made at its first use, and dropped at `op_exit`, before the device.
#[derive(Default)]
pub struct Extensions(Vec<(TypeId, Box<dyn Any>)>);

impl Extensions {
    /// A program uses only a few, and comparing with each is quicker than hashing.
    #[inline]
    pub fn get<T: Any + Default>(&mut self) -> &mut T {
        let place = self.0.iter().position(|(id, _)| *id == TypeId::of::<T>()).unwrap_or_else(|| {
            self.0.push((TypeId::of::<T>(), Box::new(T::default())));
            self.0.len() - 1
        });
        self.0[place].1.downcast_mut().expect("a value is kept with its own type's id")
    }
}
