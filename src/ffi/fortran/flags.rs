//! Whether a translated file was compiled with the flags that its kernels were converted for.

use std::collections::BTreeSet;
use std::ffi::{CString, c_char};

use crate::abi::{Text, boundary};
use crate::base::bail;

/// In the translator's lists, `*` ends a prefix.
fn is_listed(list: &str, flag: &str) -> bool {
    list.split_whitespace().any(|item| item.strip_suffix('*').map_or(item == flag, |start| flag.starts_with(start)))
}

/// Stops unless a file was `compiled_with` just those of the `significant` flags that it was `translated_with`. If it has
/// a `-f` flag that is not `harmless` either, `obstacle` gets the reason why its kernels must run as Fortran.
#[unsafe(no_mangle)]
pub extern "C" fn lop2_fortran_check_flags(
    compiled_with: Text<'_>,
    file: Text<'_>,
    translated_with: Text<'_>,
    significant: Text<'_>,
    harmless: Text<'_>,
    obstacle: &mut *const c_char,
) {
    boundary("before main", || {
        let strings = [compiled_with, file, translated_with, significant, harmless];
        let [compiled_with, file, translated_with, significant, harmless] = strings.map(Text::to_str);
        let compiled_with = compiled_with.to_ascii_lowercase();
        let (present, others): (BTreeSet<&str>, BTreeSet<&str>) = compiled_with
            .split(' ')
            .filter(|word| word.starts_with("-f"))
            .partition(|flag| is_listed(&significant, flag));
        if let Some(flag) = present.symmetric_difference(&translated_with.split_whitespace().collect()).next() {
            let (with, without) =
                if present.contains(flag) { ("compiled", "translated") } else { ("translated", "compiled") };
            bail!(
                "{file} was {with} with {flag}, but {without} without it: run `lop2 translate` again, with the compiler's flags"
            );
        }
        let is_harmless =
            |flag: &str| is_listed(&harmless, flag) || is_listed(&harmless, &flag.replacen("-fno-", "-f", 1));
        if let Some(flag) = others.into_iter().find(|flag| !is_harmless(flag)) {
            let reason = format!("{file} is compiled with {flag}, which the conversion does not follow");
            // It lasts as long as the program.
            *obstacle = CString::new(reason).unwrap_or_default().into_raw();
        }
        Ok(())
    });
}
