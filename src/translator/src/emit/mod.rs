//! Spelling a file's loops as C++, against `lop2/loop_abi.h` and `lop2/lanes.h`.

pub mod abi;
mod bodies;
mod constants;
mod dense;
mod device;
mod explain;
pub mod guard;
mod lanes;
pub mod nest;
mod registration;
mod rooms;
mod scalar;
mod spec;
pub mod spell;

use std::collections::BTreeSet;
use std::path::Path;

use lop2_loop_abi::LOP2_LOOP_ABI;
use spec::Bodies;

use crate::description::{Arg, Callee, HostName, Identity, Kernel, Location, Opaque, Param, Unit};
use crate::lanes::{self as analysis, Plan, Source};
use crate::{Options, Report};

const BANNER: &str = "// Made by `lop2 translate`. Compile this in place of the file that it includes.\n";

/// What generated code starts with. The headers refuse a version of `LOP2_LOOP_ABI` that is not theirs.
pub fn includes() -> String {
    format!("#define LOP2_TRANSLATED_FOR {LOP2_LOOP_ABI}\n#include <lop2/translated.h>\n")
}

pub struct Translation {
    pub text: String,
    pub reports: Vec<Report>,
}

pub fn translation(source: &Path, unit: &Unit, options: &Options) -> Translation {
    let source = source.display();
    let checks = [guard::macros, guard::macros_of_looks, guard::texts].map(|check| check(&unit.basis)).concat();
    let captured = captured_names(unit);
    let includes = includes();
    let heap = constants::heap_watch(unit, options);
    let start = format!(
        "{BANNER}{includes}{heap}\n{captured}{checks}\nLOP2_BEFORE_SOURCE\n#include \"{source}\"\nLOP2_AFTER_SOURCE\n"
    );
    after(&start, unit, options)
}

/// For `lop2/captures.h`, which the source includes.
fn captured_names(unit: &Unit) -> String {
    let captures = unit.kernels.iter().flat_map(|kernel| kernel.callee.captures());
    let names: BTreeSet<String> = captures.filter_map(|it| Some(format!(" EACH({})", it.name.as_ref()?))).collect();
    if names.is_empty() {
        String::new()
    } else {
        format!("#define LOP2_CAPTURED_NAMES(EACH){}\n", String::from_iter(names))
    }
}

/// A unit's loops, after the text that defines its kernels.
pub fn after(start: &str, unit: &Unit, options: &Options) -> Translation {
    let mut file = File { unit, names: Names::default(), code: String::new(), specs: Vec::new() };
    let mut reports = Vec::new();
    let has_loops = |(number, _): &(usize, &Kernel)| unit.loops.iter().any(|par_loop| par_loop.kernel == *number);
    for (number, kernel) in unit.kernels.iter().enumerate().filter(has_loops) {
        file.kernel(number, kernel, options, &mut reports);
    }
    reports
        .extend(unit.untranslated.iter().map(|(location, reason)| (location, explain::untranslated(location, reason))));
    reports.sort_by_key(|(location, _)| (&location.file, location.line));
    reports.dedup();
    Translation { text: file.finish(start, options), reports: reports.into_iter().map(|(_, report)| report).collect() }
}

/// The addresses of the user's functions and variables.
#[derive(Default)]
pub struct Names {
    /// Declarations that reach private members.
    declarations: Vec<String>,
}

impl Names {
    /// `cast` picks one of several overloads.
    fn address(&mut self, name: &HostName, cast: Option<&str>) -> String {
        let plain = format!("&::{}", name.qualified);
        let address = cast.map_or(plain.clone(), |ty| format!("static_cast<{ty}>({plain})"));
        if !name.private {
            return address;
        }
        let number = self.declarations.iter().position(|known| *known == address).unwrap_or_else(|| {
            self.declarations.push(address);
            self.declarations.len() - 1
        });
        format!("lop2_reach(lop2_private{number}())")
    }

    /// Access control does not apply within an explicit instantiation.
    fn finish(self) -> String {
        let declare = |(number, address): (usize, String)| {
            format!(
                "struct lop2_private{number} {{}};\nconstexpr auto lop2_reach(lop2_private{number});\n\
                 template <auto P> struct lop2_opener{number} {{ \
                 friend constexpr auto lop2_reach(lop2_private{number}) {{ return P; }} }};\n\
                 template struct lop2_opener{number}<{address}>;\n"
            )
        };
        self.declarations.into_iter().enumerate().map(declare).collect()
    }
}

struct File<'a> {
    unit: &'a Unit,
    names: Names,
    code: String,
    specs: Vec<String>,
}

impl<'a> File<'a> {
    fn kernel(&mut self, number: usize, kernel: &Kernel, options: &Options, reports: &mut Vec<(&'a Location, Report)>) {
        let namespace = format!("lop2_kernel{number}");
        let first_loop = self.unit.loops.iter().find(|it| it.kernel == number).expect("it has loops");
        let declarations = self.kernel_declarations(kernel, &first_loop.args);
        self.code += &format!("\n// {}\nnamespace {namespace} {{\n{declarations}", kernel.name);
        let mut patterns: Vec<(&[Arg], Bodies)> = Vec::new();
        for par_loop in self.unit.loops.iter().filter(|it| it.kernel == number) {
            let known = patterns.iter().position(|(args, _)| *args == par_loop.args);
            let pattern = known.unwrap_or(patterns.len());
            if known.is_none() {
                patterns.push((&par_loop.args, self.pattern(pattern, kernel, &par_loop.args, options)));
            }
            let bodies = &patterns[pattern].1;
            if known.is_none() || kernel.callee.is_anonymous() {
                self.specs.push(spec::of_loop(&namespace, pattern, kernel, par_loop, bodies));
            }
            reports.push((&par_loop.location, explain::translated(kernel, par_loop, bodies, &self.unit.loops)));
        }
        self.code += &format!("}} // namespace {namespace}\n");
    }

    fn kernel_declarations(&mut self, kernel: &Kernel, args: &[Arg]) -> String {
        let mut text = String::new();
        if let Callee::Opaque(Opaque { value_bytes, .. }) = &kernel.callee {
            for (position, bytes) in value_bytes.iter().enumerate().filter(|(_, bytes)| **bytes > 0) {
                text += &format!("using value{position} = char[{bytes}];\n");
            }
        } else {
            for (position, Param { pointer_type, value_type, .. }) in kernel.params.iter().enumerate() {
                text += &format!("using param{position} = {pointer_type}; using value{position} = {value_type};\n");
            }
        }
        if let captures @ [_, ..] = kernel.callee.captures() {
            text += &abi::array("lop2_capture", "captures", captures.iter().map(spec::of_capture));
        }
        let pointer_type = format!("void (*)({})", spell::list(kernel.params.iter().map(|it| it.pointer_type.clone())));
        let address = match &kernel.callee {
            Callee::Function(name) => Some(self.names.address(name, Some(&pointer_type))),
            Callee::Lambda(copy) => Some(format!("&::{}", copy.name)),
            Callee::Opaque(Opaque { identity, .. }) => match identity {
                Identity::Function(name) => Some(self.names.address(name, None)),
                Identity::Class(class) => Some(format!("&lop2::Object<::{class}>::description")),
                Identity::Line => None,
            },
        };
        text.extend(address.map(|address| format!("[[maybe_unused]] constexpr auto kernel = {address};\n")));
        if !kernel.relies_on.is_empty() {
            let pledges = spell::list(kernel.relies_on.iter().map(|pledge| format!("{pledge:#x}ull")));
            text += &format!("const unsigned long long relies_on[] = {{{pledges}}};\n");
        }
        let Ok(device) = &kernel.device else { return text };
        text += &format!("const char device_source[] ={};\n", spell::lines(&device.text));
        text.extend(device.rooms.as_ref().map(|it| rooms::measure(it, &mut self.names)));
        text += &device::facts(&self.unit.program, kernel, device, args);
        if !device.constants.is_empty() {
            text += &constants::definitions(&device.constants, &mut self.names);
        }
        text
    }

    fn pattern(&mut self, number: usize, kernel: &Kernel, args: &[Arg], options: &Options) -> Bodies {
        self.code += &format!("\nnamespace pattern{number} {{\n");
        let void = kernel.params.iter().find(|param| param.value_type == "void");
        let has_scalar = scalar::is_possible(args) && void.is_none();
        let traced: Result<Plan, String> = match &kernel.body {
            Ok(_) if !has_scalar => Err(match void {
                Some(param) => format!("it takes `{}` as `void *`; give that its type", param.name),
                None => {
                    "the source does not show how one of its arguments is made; write op_arg_dat or its kin in the call"
                        .into()
                }
            }),
            Ok(entry) => analysis::plan(Source::new(self.unit, kernel, *entry), args),
            Err(reason) => Err(reason.clone()),
        };
        let is_steady_scalar = traced.as_ref().is_ok_and(Plan::only_moves_and_adds);
        let dense = has_scalar.then(|| crate::dense::plan(self.unit, kernel, args)).flatten();
        let choice = bodies::choose(traced.as_ref().ok(), dense.as_ref(), options.force_lanes);
        let plan = traced.and_then(|plan| choice.admit(plan));
        if !args.is_empty() {
            let lanes = plan.as_ref().ok();
            let spec = |(position, (arg, param))| spec::of_arg(position, arg, param, &kernel.usages[position], lanes);
            let specs = args.iter().zip(&kernel.params).enumerate().map(spec);
            self.code += &abi::array("lop2_arg_spec", "arg_specs", specs);
        }
        if has_scalar {
            self.code += &match kernel.callee {
                Callee::Opaque(_) => "\n[[maybe_unused]] constexpr lop2_body scalar = lop2::own_body;\n".into(),
                _ => format!("\n{}", scalar::body(args, &kernel.params)),
            };
        }
        let has_candidates = !choice.candidates.is_empty();
        if has_candidates {
            self.code += &choice.code(plan.as_ref().ok(), dense.as_ref(), (self.unit, kernel, args), &mut self.names);
        }
        let plan = plan.and_then(|plan| if choice.has_lanes { Ok(plan) } else { Err(bodies::OUTDONE.into()) });
        if let Ok(plan) = &plan {
            self.code += &lanes::body(plan, &self.unit.program, &mut self.names);
        }
        let explanation = match &plan {
            Ok(Plan { detour: Some(reason), .. }) => format!("SIMD lanes, but scalar for elements where {reason}"),
            Ok(_) => "SIMD lanes".into(),
            Err(reason) if kernel.serial.is_some() => format!("scalar, on one thread: {reason}"),
            Err(reason) => format!("scalar: {reason}"),
        };
        let explanation = choice.explanation(dense.as_ref()).unwrap_or(explanation);
        let lanes_dims = plan.iter().flat_map(|plan| &plan.operands).map(|operand| operand.inferred_dim()).collect();
        let scalar_reason = plan.as_ref().err().cloned();
        let (steady, steady_in_lanes) = match plan {
            Ok(plan) if plan.can_be_steady() => (Some(self.steady_lanes(plan)), true),
            _ => (is_steady_scalar.then_some("scalar"), false),
        };
        self.code += &format!("}} // namespace pattern{number}\n");
        Bodies {
            has_scalar,
            candidates: has_candidates.then(|| choice.count()),
            scalar_reason,
            steady,
            steady_in_lanes,
            lanes_dims,
            explanation,
        }
    }

    /// The name of the lanes for reproducible loops. Tests for those in the ordinary body would slow it by some per cent.
    fn steady_lanes(&mut self, plan: Plan) -> &'static str {
        if !plan.is_rebound() {
            return "lanes";
        }
        let body = lanes::body(&plan.steady(), &self.unit.program, &mut self.names);
        self.code += &format!("\nnamespace reproducible {{{body}}} // namespace reproducible\n");
        "reproducible::lanes"
    }

    fn finish(self, start: &str, options: &Options) -> String {
        let lambdas = self.unit.kernels.iter().filter_map(|kernel| match &kernel.callee {
            Callee::Lambda(copy) => Some(format!("{}\n", copy.definition)),
            _ => None,
        });
        let generated = format!(
            "{}\nnamespace {{\n{}{}\n{}}} // namespace\n",
            lambdas.collect::<String>(),
            self.names.finish(),
            self.code,
            registration::constructor(self.unit, &self.specs, options)
        );
        let words = generated.lines().flat_map(|line| code_of(line).split(|c: char| !c.is_alphanumeric() && c != '_'));
        let is_in_the_way = |word: &&str| self.unit.macros.contains(*word) && !word.starts_with("LOP2_");
        let undefine: BTreeSet<String> = words.filter(is_in_the_way).map(|word| format!("#undef {word}\n")).collect();
        format!("{start}{}{generated}", undefine.into_iter().collect::<String>())
    }
}

/// A line of generated code, less any comment or message that fills the rest of it.
fn code_of(line: &str) -> &str {
    match line.trim_start().chars().next() {
        Some('"' | '/') => "",
        Some('.') => line.split('"').next().unwrap_or_default(),
        _ => line,
    }
}
