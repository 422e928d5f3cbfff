//! Prints a Fortran module, given its template in `fortran-bindings/` and, if gfortran will compile it, that version.
//!
//! The templates are Jinja's, with delimiters that stand out in Fortran: `#:` begins a line that is a statement, `#!`
//! one that is a comment, and `${...}` is an expression.

use std::error::Error;
use std::path::PathBuf;

use minijinja::syntax::SyntaxConfig;
use minijinja::{Environment, UndefinedBehavior, context, path_loader};

fn main() -> Result<(), Box<dyn Error>> {
    let mut arguments = std::env::args().skip(1);
    let template = PathBuf::from(arguments.next().ok_or("usage: lop2-fortran-modules TEMPLATE [GFORTRAN_VERSION]")?);
    let gfortran = arguments.next().unwrap_or_default();
    let name = template.file_name().ok_or("the template is not a file")?.to_string_lossy();

    let syntax = SyntaxConfig::builder()
        .line_statement_prefix("#:")
        .line_comment_prefix("#!")
        .variable_delimiters("${", "}")
        .keep_trailing_newline(true)
        .build()?;
    let mut environment = Environment::new();
    environment.set_syntax(syntax);
    environment.set_undefined_behavior(UndefinedBehavior::SemiStrict);
    environment.set_loader(path_loader(template.with_file_name("")));

    let module = environment.get_template(&name)?.render(context! { gfortran }).map_err(|error| error.to_string())?;
    print!("! Generated from lop2's fortran-bindings/{name}. Do not edit.\n{module}");
    Ok(())
}
