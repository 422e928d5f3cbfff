//! The body that calls the user's kernel on one element at a time.

use crate::call::{Access, Arg, Param, Role};
use crate::spell;

/// Longer globals stay in memory.
const MAX_COPIED_DIM: usize = 16;

/// The code around a kernel, in a loop over the elements `n`.
pub struct Frame {
    /// Before the loop.
    pub setup: String,
    /// Before each element's `pointers`.
    pub each: String,
    /// What the kernel gets for each argument.
    pub pointers: Vec<String>,
    /// After the loop.
    pub finish: String,
}

impl Frame {
    pub fn of(args: &[Arg], params: &[Param]) -> Self {
        let mut setup = String::new();
        let mut finish = String::new();
        let mut each = String::new();
        let mut pointers = Vec::new();
        for (position, arg) in args.iter().enumerate() {
            setup += &format!("  const lop2_binding a{position} = args[{position}];\n");
            let is_copied = is_reduction(arg) && params[position].op2_type.is_some();
            // No store to a dat can change a local copy, so compilers keep it in registers.
            if is_copied && let Some(dim @ ..=MAX_COPIED_DIM) = arg.dim {
                setup += &format!("  lop2::local_copy<value{position}, {dim}> total{position}(a{position});\n");
                finish += &format!("  total{position}.put_back(a{position});\n");
                pointers.push(format!("total{position}.values"));
            } else {
                pointers.push(pointer(position, arg, &mut each));
            }
        }
        Self { setup, each, pointers, finish }
    }
}

pub fn body(args: &[Arg], params: &[Param]) -> String {
    let Frame { setup, each, pointers, finish } = Frame::of(args, params);
    format!(
        "__attribute__((noinline)) void scalar(const void *, [[maybe_unused]] const lop2_binding *args, \
         int begin, int end) {{\n\
         {setup}  int n = begin;\n  LOP2_TRY {{ for (; n < end; n++) {{\n{each}    kernel({});\n  }} }} LOP2_CATCH(n)\n{finish}}}\n",
        pointers.join(",\n           ")
    )
}

fn is_reduction(arg: &Arg) -> bool {
    !arg.optional
        && matches!(arg.role, Some(Role::Global(Some(Access::Increment | Access::Min | Access::Max)) | Role::Info(_)))
}

/// The expression to pass to the kernel. What it needs first goes into `each`.
fn pointer(position: usize, arg: &Arg, each: &mut String) -> String {
    let binding = format!("a{position}");
    let row = |index: &str| {
        let address = match arg.dim {
            Some(dim) => format!("lop2::row<value{position}, {dim}>({binding}, {index})"),
            None => format!("reinterpret_cast<value{position} *>(lop2::row({binding}, {index}))"),
        };
        if arg.optional { format!("{binding}.data ? {address} : nullptr") } else { address }
    };
    if let Some(slots @ 1..) = arg.slots {
        let entries = (0..slots).map(|slot| format!("lop2::entry({binding}, n, {slot})"));
        let rows = if arg.role == Some(Role::Index) {
            let numbers = spell::list(entries.map(|entry| format!("lop2::number({binding}, {entry})")));
            *each += &format!("    int indices{position}[] = {{{numbers}}};\n");
            let address = |slot| format!("reinterpret_cast<value{position} *>(indices{position} + {slot})");
            spell::list((0..slots).map(address))
        } else {
            spell::list(entries.map(|entry| row(&entry)))
        };
        *each += &format!("    lop2::pointee<param{position}> rows{position}[] = {{{rows}}};\n");
        return format!("rows{position}");
    }
    let index = match arg.indirect {
        Some(true) if arg.optional => format!("lop2::entry({binding}, n)"),
        Some(true) => {
            if arg.same_entry_as == position {
                *each += &format!("    const int entry{position} = lop2::entry({binding}, n);\n");
            }
            format!("entry{}", arg.same_entry_as)
        }
        _ => "n".into(),
    };
    match arg.role {
        Some(Role::Dat(_)) => row(&index),
        Some(Role::Index) => {
            *each += &format!("    int index{position} = lop2::number({binding}, {index});\n");
            format!("reinterpret_cast<param{position}>(&index{position})")
        }
        _ => format!("reinterpret_cast<param{position}>({binding}.data)"),
    }
}
