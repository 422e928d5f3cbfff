//! The Fortran procedures that renew a kernel's copies, and their C++ side.
//!
//! A variable of constant shape is assigned whole. Any other comes in pieces, from a function that walks its
//! designator and yields the number of values. `lop2::pieces` keeps only the address of one that is all in one place.

use std::collections::BTreeSet;

use super::flat::{Variable, dimensions};
use super::names::Names;
use super::original::{Content, FIRST_BOUND, Original, Part};
use super::syntax::{Scope, ScopeId};
use crate::number::Scalar;
use crate::spell;

/// Those that a walk calls. It declares them, in case its module has other things of these names.
pub const INTRINSICS: [&str; 6] = ["allocated", "associated", "lbound", "ubound", "size", "merge"];

const INT: &str = "lop2_c_int32_t";

/// How the present value of one of the program's variables gets to its copy.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FetchSite {
    /// The call passes it: it belongs to the kernel's host.
    Passed,
    /// It belongs to this host too, to which we add a function that fetches it. The call passes that one's result.
    Internal(ScopeId),
    /// A procedure that we add to this module fetches it.
    Within(ScopeId),
    /// A procedure that we add to the end of the call's file fetches it.
    Outside,
    /// Or one at the end of this file.
    After(usize),
}

/// Whether one assignment renews the copy.
pub fn is_whole(copy: &Variable, original: &Original) -> bool {
    original.shape().is_some() && copy.length.is_some() && original.content != Content::Descriptors
}

pub fn c_kind(scalar: Scalar) -> String {
    match scalar {
        Scalar::Float => "c_float".into(),
        Scalar::Double => "c_double".into(),
        integer => format!("c_int{}_t", 8 * integer.bytes()),
    }
}

pub fn use_kinds(kinds: impl IntoIterator<Item = String>) -> String {
    let kinds: BTreeSet<String> = kinds.into_iter().collect();
    let renames = spell::list(kinds.iter().map(|kind| format!("lop2_{kind}=>{kind}")));
    format!("use,intrinsic::iso_c_binding,only:{renames}")
}

fn type_of(copy: &Variable) -> String {
    format!("{}(lop2_{})", if copy.scalar.is_floating() { "real" } else { "integer" }, c_kind(copy.scalar))
}

/// The declaration of a dummy argument for a whole copy.
pub fn dummy(name: &str, copy: &Variable, original: &Original, intent: &str) -> String {
    format!("{},intent({intent})::{name}{}", type_of(copy), dimensions(original.shape().unwrap_or_default()))
}

/// What the copy has of the values at `designator`.
pub fn value(original: &Original, designator: &str) -> String {
    match &original.content {
        Content::Logicals => format!("merge(1_4,0_4,{designator})"),
        Content::Equals(text) => format!("merge(1_4,0_4,{designator}=='{}')", text.replace('\'', "''")),
        Content::Numbers | Content::Descriptors => designator.into(),
    }
}

/// The statements of the procedure `name`.
pub fn procedure(
    name: &str,
    copy: &Variable,
    original: &Original,
    fetch_site: FetchSite,
    names: &Names,
) -> Vec<String> {
    let is_whole = is_whole(copy, original);
    let binding = if matches!(fetch_site, FetchSite::Internal(_)) { "" } else { " bind(c)" };
    let mut statements = vec![
        match is_whole {
            true => format!("subroutine {name}(lop2_copy){binding}"),
            false => format!("function {name}() result(lop2_count){binding}"),
        },
        use_kinds([c_kind(copy.scalar), c_kind(Scalar::INT)]),
    ];
    if let Some((block, members)) = &original.common {
        statements.extend(members.iter().map(|(_, declaration)| declaration.clone()));
        statements.push(format!("common/{block}/{}", spell::list(members.iter().map(|(name, _)| name.clone()))));
        if names.program.threadprivate_blocks.contains(block) {
            statements.push(format!("!$omp threadprivate(/{block}/)"));
        }
    } else if fetch_site == FetchSite::Outside {
        statements.push(format!("use {},only:{}", names.scope(original.owner).name, original.name()));
    }
    if is_whole {
        statements.push(dummy("lop2_copy", copy, original, "out"));
        statements.extend((original.content != Content::Numbers).then(|| "intrinsic merge".into()));
        statements.extend([format!("lop2_copy={}", value(original, &original.designator())), "end subroutine".into()]);
        return statements;
    }
    let mut walk = Walk { name, copy, original, statements: Vec::new(), counters: 0 };
    walk.parts("", &original.parts);
    let counters: String = (0..walk.counters).map(|counter| format!(",lop2_at{counter}")).collect();
    statements.extend([
        "interface".into(),
        format!("subroutine {name}_keep(values,first,at,count) bind(c)"),
        use_kinds([c_kind(copy.scalar), c_kind(Scalar::INT)]),
        format!("{},intent(in)::values(*),first", type_of(copy)),
        format!("integer({INT}),value::at,count"),
        "end subroutine".into(),
        "end interface".into(),
        format!("intrinsic {}", INTRINSICS.join(",")),
        format!("integer({INT})::lop2_count,lop2_offset{counters}"),
        "lop2_count=0".into(),
        "lop2_offset=0".into(),
    ]);
    statements.extend(walk.statements);
    statements.push("end function".into());
    statements
}

struct Walk<'a> {
    name: &'a str,
    copy: &'a Variable,
    original: &'a Original,
    statements: Vec<String>,
    /// How many loops enclose the innermost statement.
    counters: usize,
}

fn inquiry(intrinsic: &str, array: &str, dimension: usize) -> String {
    format!("{intrinsic}({array},{},{INT})", dimension + 1)
}

fn size(array: &str, part: &Part) -> String {
    if part.rank == 0 { format!("1_{INT}") } else { format!("size({array},kind={INT})") }
}

impl Walk<'_> {
    /// Visits the `parts` of the record that `start` designates.
    fn parts(&mut self, start: &str, parts: &[Part]) {
        let Some((part, inner)) = parts.split_first() else { return };
        let whole = format!("{start}{}", part.name);
        let has_descriptors = self.original.content == Content::Descriptors;
        let test = part.test().map(|test| format!("if({test}({whole}))then"));
        self.statements.extend(test.clone());
        if has_descriptors && inner.is_empty() {
            self.descriptor(&whole, part);
        } else if !has_descriptors && inner.iter().all(Part::is_single) {
            self.values(&whole, part, &inner.iter().map(|it| format!("%{}", it.name)).collect::<String>());
        } else {
            let counters: Vec<String> = (0..part.rank).map(|it| format!("lop2_at{}", self.counters + it)).collect();
            self.counters += part.rank;
            for (dimension, counter) in counters.iter().enumerate().rev() {
                let [first, last] = ["lbound", "ubound"].map(|end| inquiry(end, &whole, dimension));
                self.statements.push(format!("do {counter}={first},{last}"));
            }
            self.parts(&format!("{whole}{}%", subscripts(&counters)), inner);
            self.statements.extend(counters.iter().map(|_| "end do".into()));
        }
        self.statements.extend(test.map(|_| "end if".into()));
    }

    fn descriptor(&mut self, array: &str, part: &Part) {
        let bounds = (0..part.rank).flat_map(|dimension| ["lbound", "size"].map(|it| inquiry(it, array, dimension)));
        let words: Vec<String> = [format!("1_{INT}"), "lop2_offset".into()].into_iter().chain(bounds).collect();
        let count = format!("{}_{INT}", words.len());
        self.keep(&format!("(/{}/)", words.join(",")), None, &count);
        self.statements.push(format!("lop2_offset=lop2_offset+{}", size(array, part)));
        if part.test().is_some() {
            self.statements.push("else".into());
            let zeros = vec![format!("0_{INT}"); FIRST_BOUND + 2 * part.rank];
            self.keep(&format!("(/{}/)", zeros.join(",")), None, &count);
        }
    }

    /// `components` follow `array`, and are no arrays.
    fn values(&mut self, array: &str, part: &Part, components: &str) {
        let values = value(self.original, &format!("{array}{components}"));
        if part.rank == 0 {
            return self.keep(&format!("(/{values}/)"), None, &size(array, part));
        }
        let lower_bounds: Vec<String> = (0..part.rank).map(|dimension| inquiry("lbound", array, dimension)).collect();
        let first = format!("{array}{}{components}", subscripts(&lower_bounds));
        let is_the_only_piece = self.counters == 0 && self.original.content == Content::Numbers;
        self.statements.push(format!("if({}>0)then", size(array, part)));
        self.keep(&values, is_the_only_piece.then_some(first), &size(array, part));
        self.statements.push("end if".into());
    }

    /// Unless the compiler has passed a temporary array, `values` start at the address of the `first`.
    fn keep(&mut self, values: &str, first: Option<String>, count: &str) {
        let point = if self.copy.scalar.is_floating() { ".0" } else { "" };
        let first = first.unwrap_or_else(|| format!("0{point}_lop2_{}", c_kind(self.copy.scalar)));
        self.statements.push(format!("call {}_keep({values},{first},lop2_count,{count})", self.name));
        self.statements.push(format!("lop2_count=lop2_count+{count}"));
    }
}

fn subscripts(values: &[String]) -> String {
    if values.is_empty() { String::new() } else { format!("({})", values.join(",")) }
}

/// What C++ needs for the procedure `name`, which renews the constant `target` of the kernel with this `key`.
pub fn cpp(name: &str, key: &str, target: &str, copy: &Variable, original: &Original, fetch_site: FetchSite) -> String {
    if is_whole(copy, original) {
        return format!("void {name}(void *);\n");
    }
    let scalar = spell::scalar(copy.scalar);
    let declaration =
        if matches!(fetch_site, FetchSite::Internal(_)) { String::new() } else { format!("int {name}();\n") };
    format!(
        "{declaration}static lop2::pieces<{scalar}> {name}_pieces({target});\n\
         void {name}_keep(const {scalar} *values, const {scalar} *first, int at, int count) {{\n  \
         {name}_pieces.keep({key}, values, first, at, count);\n}}\n"
    )
}

/// The statements of the function `name`, which yields the address of an external or a module's subroutine.
pub fn address(name: &str, kernel: &Scope) -> Vec<String> {
    let mut statements = vec![
        format!("function {name}() result(lop2_address) bind(c)"),
        "use op2_fortran_reference,only:lop2_c_funptr=>c_funptr,lop2_address_of".into(),
        "type(lop2_c_funptr)::lop2_address".into(),
    ];
    statements.extend(kernel.host.is_none().then(|| format!("external {}", kernel.name)));
    statements.extend([format!("lop2_address=lop2_address_of({})", kernel.name), "end function".into()]);
    statements
}
