//! The ways in for the fuzz targets in `fuzz/`. None runs a program, or opens a file that its input names.

pub use crate::cpp::fuzzing::{read_directives, read_flags};
use crate::fortran::Fortran;
use crate::front_end::FrontEnd;
use crate::record::Record;
use crate::{Error, Options, Report, analysis, cpp, driver, fortran};

/// Reads text as clang's for a declaration, and as an earlier translation's record.
pub fn read_printed(text: &str) {
    cpp::fuzzing::read_printed(text);
    drop(serde_json::from_str::<Record>(text));
}

/// Translates a preprocessed file, which a line with its flags may start, and a zero byte and an included file end.
pub fn translate_fortran(input: &[u8]) -> Result<Vec<Report>, Error> {
    Fortran::WORKERS.run(|| {
        let (summary, description) = fortran::fuzzing::read(input)?;
        let verdicts = analysis::analyse(&[&summary]);
        Ok(driver::compile::<Fortran>(description, &verdicts[0], &Options::default()).reports)
    })
}
