//! Where a variable, an element or a component is.

use super::builder::{Builder, Designated, Followed};
use super::limits::{Class, class_of, implicit_rule, type_of};
use super::place::{Extent, Path, Place};
use crate::fortran::names::{Declared, Meaning};
use crate::fortran::summarise::symbol;
use crate::fortran::syntax::{Argument, CHARACTER, Data, Expr, ScopeId, ScopeKind, Storage, Symbol, Type};
use crate::word_list::is_listed;

const HANDLES: &str = "op_set op_map op_dat lop2_operator";

impl Designated<'_> {
    pub const UNKNOWN: Self = Self::untyped(Place::Anywhere, Class::Object);

    const fn untyped(place: Place, class: Class) -> Self {
        Self { place, written: None, declaration: None, ty: None, class }
    }

    /// The value of an expression.
    pub fn temporary(class: Class) -> Self {
        Self::untyped(Place::Other, class)
    }

    pub fn is_array(&self) -> bool {
        self.declaration.is_some_and(|(_, data)| !data.bounds.is_empty())
    }

    fn is_string(&self) -> bool {
        self.ty.is_some_and(|(_, ty)| *ty == Type::Unsupported(CHARACTER))
    }

    fn is_handle(&self) -> bool {
        self.class == Class::Record && matches!(self.ty, Some((_, Type::Derived(name))) if is_listed(HANDLES, name))
    }

    /// Where its own value is, as opposed to what its components lead to.
    pub fn value(&self) -> Place {
        let is_common = matches!(&self.place, Place::Named(path) if path.extent == Extent::Common);
        let is_apart = self.is_handle() || (self.is_string() && !is_common && self.place != Place::Anywhere);
        if is_apart { Place::Nothing } else { self.place.clone() }
    }

    fn map(self, change: impl Fn(&Path) -> Path) -> Self {
        Self { written: self.written.as_ref().map(&change), place: self.place.map(&change), ..self }
    }
}

impl<'a> Builder<'a> {
    /// Evaluates the subscripts of a designator. `None` if the expression is none, as a call is not.
    pub fn designator(&mut self, scope: ScopeId, expression: &Expr) -> Followed<Option<Designated<'a>>> {
        Ok(match expression {
            Expr::Name(name) => self.variable(scope, name)?,
            Expr::Component(whole, name) => {
                let whole = self.designator(scope, whole)?.ok_or("it has an expression that is not followed")?;
                Some(self.component(whole, name))
            }
            Expr::Apply(whole, subscripts) => match self.designator(scope, whole)? {
                Some(whole) if takes_subscripts(&whole, subscripts) => {
                    for subscript in subscripts {
                        self.expression(scope, &subscript.value)?;
                    }
                    let is_all = |it: &Argument| it.value == Expr::Range([None, None, None].into());
                    Some(if subscripts.iter().all(is_all) { whole } else { whole.map(Path::part) })
                }
                _ => None,
            },
            _ => None,
        })
    }

    fn variable(&self, scope: ScopeId, name: &str) -> Followed<Option<Designated<'a>>> {
        Ok(match self.names.find(scope, name) {
            Meaning::Declared(Declared { owner, name, symbol: Symbol::Data(data) }) if !data.is_external => {
                let alias = self.frame.aliases.get(&(owner, name.into())).cloned();
                Some(alias.unwrap_or_else(|| self.declared(owner, name, data)))
            }
            Meaning::Declared(_) => None,
            Meaning::Integer(_) => Some(Designated::untyped(Place::Nothing, Class::Intrinsic)),
            Meaning::Undeclared(Some(unseen)) if unseen.is_the_programs => {
                return Err(format!("`{name}` may come from {}", unseen.what));
            }
            Meaning::Undeclared(_) => Some(self.undeclared(scope, name)),
        })
    }

    fn typed(&self, scope: ScopeId, name: &str, data: Option<&'a Data>, place: Place) -> Designated<'a> {
        let ty = type_of(self.names, scope, name, data);
        let class = ty.map_or(Class::Intrinsic, |(scope, ty)| class_of(self.names, scope, ty));
        Designated { place, written: None, declaration: data.map(|data| (scope, data)), ty, class }
    }

    pub fn path(&self, owner: ScopeId, name: &str) -> Path {
        Path::whole(format!("{}::{name}", symbol(self.names, owner)))
    }

    pub fn declared(&self, owner: ScopeId, name: &str, data: &'a Data) -> Designated<'a> {
        let scope = self.names.scope(owner);
        let at = |place| self.typed(owner, name, Some(data), place);
        // Another name may have the same storage.
        let is_shared = data.obstacle.is_some() || data.binding.is_some() || scope.unread.is_some();
        let path = match &data.common_block {
            _ if data.is_parameter => return at(Place::Nothing),
            _ if is_shared || data.storage == Storage::Pointer => return at(Place::Anywhere),
            Some(block) => Path { text: format!("/{block}/"), extent: Extent::Common },
            None if scope.kind == ScopeKind::Construct => return at(Place::Other),
            None => self.path(owner, name),
        };
        let place = match self.frame.bindings.get(&(owner, name.into())) {
            Some(place) => place.clone(),
            None if !scope.has_member(name) || data.is_value => Place::Named(path.clone()),
            // The standard lets no other name change a dummy, unless it is a target.
            None if data.is_target => Place::Anywhere,
            None if self.findings.held.overlap(&path) => Place::Named(path.clone()),
            None => Place::Foreign,
        };
        Designated { written: Some(path), ..at(place) }
    }

    /// A library's variable, or one with an implicit type.
    fn undeclared(&self, scope: ScopeId, name: &str) -> Designated<'a> {
        let unit = self.names.unit_of(scope);
        let host = self.names.scope(unit).host.filter(|host| self.names.scope(*host).kind != ScopeKind::Module);
        let may_be_implicit = |scope| implicit_rule(self.names, scope, name).is_none_or(|(_, ty)| ty.is_some());
        let may_be_anothers = self.limits.has_unread_modules || host.is_some_and(may_be_implicit);
        if may_be_anothers && !name.starts_with("op_") {
            return self.typed(scope, name, None, Place::Anywhere);
        }
        let path = self.path(unit, name);
        Designated { written: Some(path.clone()), ..self.typed(scope, name, None, Place::Named(path)) }
    }

    pub fn component(&self, whole: Designated<'a>, name: &str) -> Designated<'a> {
        if whole.is_handle() || (whole.place == Place::Field && whole.ty.is_none()) {
            return Designated::untyped(Place::Field, Class::Intrinsic);
        }
        let ty = whole.ty.and_then(|(scope, ty)| match ty {
            Type::Derived(name) | Type::Polymorphic(name) => self.names.derived_type(scope, name),
            _ => None,
        });
        // One that is inherited, or whose type is not among the files, may be a pointer.
        let Some((ty, data)) = ty.and_then(|ty| Some((ty, self.names.scope(ty).data(name)?))) else {
            return Designated::UNKNOWN;
        };
        if data.storage == Storage::Pointer || data.obstacle.is_some() {
            return self.typed(ty, name, Some(data), Place::Anywhere);
        }
        let Designated { place, written, .. } = whole.map(|path| path.join(&format!("%{name}")));
        Designated { written, ..self.typed(ty, name, Some(data), place) }
    }
}

/// Whether what follows a name is no list of a function's arguments.
fn takes_subscripts(whole: &Designated, list: &[Argument]) -> bool {
    whole.is_array() || (whole.is_string() && matches!(list, [Argument { value: Expr::Range(_), .. }]))
}
