//! Naming the user's functions and variables in generated code.

use crate::tree::HostName;

/// The addresses of the user's functions and variables.
#[derive(Default)]
pub struct Names {
    /// Declarations that reach private members.
    declarations: Vec<String>,
}

impl Names {
    /// `cast` picks one of several overloads.
    pub fn address(&mut self, name: &HostName, cast: Option<&str>) -> String {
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
    pub fn finish(self) -> String {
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
