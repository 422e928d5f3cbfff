//! The text of a plain function that does what a call operator does.

use clang::{Entity, EntityKind};

use super::{Carried, uses};
use crate::cpp::names::spelled;
use crate::cpp::printer::printed;
use crate::cpp::{cursor, names, types};
use crate::spell;

impl<'tu> Carried<'tu> {
    /// The function `kernel`, which runs the body of `operator` in a class of its own. References stand for what that
    /// carries: members of the class for fields, and further parameters for variables.
    pub fn copy(&self, operator: Entity<'tu>) -> String {
        if self.is_empty() {
            return format!("static inline void kernel{}", parameters_and_body(operator, &[]));
        }
        let class = self.class.and_then(cursor::type_of).map(spelled).unwrap_or_default();
        let mut aliases = String::new();
        let mut fields = References::default();
        let mut variables = References::default();
        for member in &self.members {
            let name = cursor::name(*member);
            match alias(&class, *member) {
                Some(alias) => aliases += &alias,
                None => {
                    let ty = cursor::type_of(*member).map(spelled).unwrap_or_default();
                    aliases += &format!("using lop2_{name}_t = {ty};\n");
                    fields.add(&format!("lop2_{name}_t"), &name, format!("{class}::{name}"));
                }
            }
        }
        for (number, value) in self.values.iter().enumerate() {
            let ty = format!("lop2_captured{number}_t");
            aliases += &format!("using {ty} = {};\n", spelled(value.ty));
            let kind = if value.declaration.get_kind() == EntityKind::FieldDecl { &mut fields } else { &mut variables };
            kind.add(&ty, &cursor::name(value.declaration), format!("*lop2_captured{number}"));
        }

        let declared = cursor::parameter_types(operator);
        let own = declared.iter().enumerate().map(|(number, ty)| format!("{} lop2_arg{number}", names::as_prefix(*ty)));
        let further =
            (0..self.values.len()).map(|number| format!("const lop2_captured{number}_t *lop2_captured{number}"));
        format!(
            "{aliases}struct lop2_self {{\n{members}{methods}void lop2_run{run}}};\n\
             static inline void kernel({parameters}) {{\nlop2_self self = {{{values}}};\nself.lop2_run({arguments});\n}}\n",
            members = fields.declarations.iter().map(|field| format!("{field};\n")).collect::<String>(),
            methods = self.methods.iter().map(|method| self.method(*method)).collect::<String>(),
            run = parameters_and_body(operator, &variables.declarations),
            parameters = spell::list(own.chain(further)),
            values = spell::list(fields.values),
            arguments =
                spell::list((0..declared.len()).map(|number| format!("lop2_arg{number}")).chain(variables.values)),
        )
    }

    /// A captured lambda becomes a method with the name of its variable.
    fn method(&self, method: Entity<'tu>) -> String {
        let named = self.lambdas.iter().copied().find(|held| uses::lambda_in(*held) == Some(method)).unwrap_or(method);
        let result = method.get_result_type().map(|ty| spelled(ty.get_canonical_type())).unwrap_or_default();
        format!("{result} {}{}", cursor::name(named), parameters_and_body(method, &[]))
    }
}

#[derive(Default)]
struct References {
    declarations: Vec<String>,
    /// What each is bound to.
    values: Vec<String>,
}

impl References {
    fn add(&mut self, ty: &str, name: &str, value: String) {
        self.declarations.push(format!("const {ty} &{name}"));
        self.values.push(value);
    }
}

fn parameters_and_body(function: Entity, further: &[String]) -> String {
    let parameters = cursor::parameters(function).into_iter().map(|it| printed(it).trim().to_owned());
    let text = printed(function);
    format!("({}) {}", spell::list(parameters.chain(further.to_vec())), &text[text.find("{\n").unwrap_or_default()..])
}

/// Gives a constant number or a type of a class the name that it has there. Any other variable needs a reference.
fn alias(class: &str, member: Entity) -> Option<String> {
    let name = cursor::name(member);
    let is_scoped =
        || member.get_semantic_parent().is_some_and(|it| it.get_kind() == EntityKind::EnumDecl && it.is_scoped());
    let is_number = || cursor::has_type(member, types::is_const) && types::constant_value(member).is_some();
    match member.get_kind() {
        EntityKind::EnumConstantDecl if is_scoped() => Some(String::new()),
        EntityKind::VarDecl if !is_number() => None,
        EntityKind::VarDecl | EntityKind::EnumConstantDecl => {
            Some(format!("static constexpr auto {name} = {class}::{name};\n"))
        }
        _ => Some(format!("using {name} = {};\n", cursor::type_of(member).map(spelled).unwrap_or_default())),
    }
}
