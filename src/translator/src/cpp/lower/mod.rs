//! Turning the extract's functions into trees.
pub struct Lowering;
impl Lowering {
    pub fn new(_: &str, _: Vec<crate::description::HostName>) -> Self {
        Self
    }
    pub fn function(&mut self, _: clang::Entity) -> usize {
        0
    }
    pub fn finish(self) -> crate::tree::Program {
        Default::default()
    }
}
