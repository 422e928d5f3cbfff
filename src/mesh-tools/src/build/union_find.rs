//! Disjoint sets.

pub struct UnionFind(Vec<u32>);

impl UnionFind {
    pub fn new(len: usize) -> Self {
        Self((0..len as u32).collect())
    }

    /// The lowest item that is joined to this one.
    pub fn lowest(&mut self, mut item: u32) -> u32 {
        while self.0[item as usize] != item {
            self.0[item as usize] = self.0[self.0[item as usize] as usize];
            item = self.0[item as usize];
        }
        item
    }

    pub fn join(&mut self, a: u32, b: u32) {
        let a = self.lowest(a);
        let b = self.lowest(b);
        self.0[a.max(b) as usize] = a.min(b);
    }
}
