//! What the analysis of the whole program finds: hidden state, and raw access to the library's arrays.

mod common;

use std::fs;

use lop2_translator::{Options, Report, translate};

#[test]
fn state_is_seen_wherever_it_is_and_nowhere_else() {
    let work = tempfile::tempdir().unwrap();
    let files = ["state.cpp", "other.cpp"].map(|name| common::folder("tests/analysis").join(name));
    let options = Options { files: files.to_vec(), force_lanes: true, ..common::options(&files[0], work.path()) };
    let reports = translate(&options).unwrap();

    let source = fs::read_to_string(&files[0]).unwrap();
    let is_loop = |(_, line): &(usize, &str)| line.starts_with("KERNEL(") || line.starts_with("  op_par_loop(");
    let loops: Vec<_> = source.lines().enumerate().filter(is_loop).collect();
    assert_eq!(loops.len(), reports.len());
    let mut wrong = Vec::new();
    for ((number, line), Report { call, cpu, serial_reason, host_reason, .. }) in loops.into_iter().zip(&reports) {
        assert!(call.contains(&format!("state.cpp:{}:", number + 1)), "{call}");
        let is_right = match line.split('"').nth(1).unwrap() {
            "lanes" => cpu == "SIMD lanes" && host_reason.is_none(),
            "threads" => serial_reason.is_none() && host_reason.is_some(),
            words => serial_reason.as_ref().is_some_and(|reason| reason.contains(words)) && host_reason.is_some(),
        };
        if !is_right {
            wrong.push(format!("{line}\n    {cpu}\n"));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.concat());
}

/// The exposure of dats, that of maps, and whether maps are written.
type RawAccess = (&'static str, &'static str, bool);

const NEVER: RawAccess = ("NEVER", "NEVER", false);
const READS_DAT: RawAccess = ("DIRECT", "NEVER", false);
const KEEPS_DAT: RawAccess = ("ESCAPES", "NEVER", false);

/// A function's body, and the raw access that its file must announce.
const ACCESSES: [(&str, RawAccess); 30] = [
    ("op_fetch_data(d, kept); count = d->set->size * d->dim + m->dim + sizeof(d->data);", NEVER),
    ("struct Own { char *data; } own{}; own.data = nullptr; std::swap(d, e);", NEVER),
    ("op_arg a = op_arg_dat(d, 0, m, 1, \"double\", OP_READ); count = a.map->dim + (d == e) + !d;", NEVER),
    ("count = ((double *)d->data)[3];", READS_DAT),
    ("*(reinterpret_cast<double *>(d->data) + 1) += 2; op_upload_all();", READS_DAT),
    ("double *p = (double *)d->data; for (int i = 0; i < 9; i++) op_printf(\"%f\", p[i]); op_exit();", READS_DAT),
    ("double *p; p = (double *)d->data; count = std::max(p[0], first(p + 1));", READS_DAT),
    ("fwrite(d->data, 8, 1, stdout); memcpy(kept, &d->data[8], 8);", READS_DAT),
    ("count = peek(d);", READS_DAT),
    ("[](auto dat) { dat->data[0] = 1; }(d);", READS_DAT),
    ("kept = (double *)d->data;", KEEPS_DAT),
    ("double *p = (double *)d->data; op_upload_all(); p[0] = 1;", KEEPS_DAT),
    ("double *p = (double *)d->data; while (count--) { p[0] = 1; unseen(nullptr); }", KEEPS_DAT),
    ("double *p = nullptr; while (count--) { op_upload_all(); if (p) *p = 1; p = (double *)d->data; }", KEEPS_DAT),
    ("double &value = *(double *)d->data; value = 1;", KEEPS_DAT),
    ("unseen(d->data);", KEEPS_DAT),
    ("keep((double *)d->data);", KEEPS_DAT),
    ("std::swap(d->data, e->data);", KEEPS_DAT),
    ("d->data = e->data;", KEEPS_DAT),
    ("free(d->data);", KEEPS_DAT),
    ("std::swap(*d, *e);", KEEPS_DAT),
    ("memcpy(d, e, sizeof *d);", KEEPS_DAT),
    ("count = !d->data_d;", KEEPS_DAT),
    ("count = op_arg_dat(d, -1, OP_ID, 1, \"double\", OP_READ).data[0];", ("IN_ARGUMENTS", "NEVER", false)),
    ("count = m->map[2];", ("NEVER", "DIRECT", false)),
    ("m->map[2] = 0;", ("NEVER", "DIRECT", true)),
    ("static const int *table; table = m->map;", ("NEVER", "ESCAPES", false)),
    ("m->map = nullptr;", ("NEVER", "ESCAPES", true)),
    ("unseen(OP_map_list[0]->map);", ("NEVER", "ESCAPES", true)),
    ("op_mpi_halo_exchanges(d->set, 0, nullptr);", ("ESCAPES", "ESCAPES", false)),
];

#[test]
fn a_file_says_how_far_it_reaches_into_the_arrays() {
    const START: &str = "#include <algorithm>\n#include <op_lib_cpp.h>\n\
        long count; double *kept; void unseen(void *);\n\
        inline double first(const double *values) { return values[0]; }\n\
        inline void keep(double *values) { kept = values; }\n\
        template <class Dat> char peek(Dat dat) { return dat->data[0]; }\n";
    let work = tempfile::tempdir().unwrap();
    let mut options = common::options(work.path(), &work.path().join("out"));
    options.files = (0..ACCESSES.len()).map(|number| work.path().join(format!("{number}.cpp"))).collect();
    for (file, (body, _)) in options.files.iter().zip(ACCESSES) {
        fs::write(file, format!("{START}void f(op_dat d, op_dat e, op_map m) {{ {body} }}\n")).unwrap();
    }
    translate(&options).unwrap();

    let mut wrong = Vec::new();
    for (number, (body, (dats, maps, writes))) in ACCESSES.into_iter().enumerate() {
        let text = fs::read_to_string(options.output.join(format!("{number}.cpp"))).unwrap();
        let announced = text.split("lop2_raw_access{").nth(1).unwrap();
        let expected = format!(".dats = LOP2_EXPOSURE_{dats}, .maps = LOP2_EXPOSURE_{maps}, .writes_maps = {writes}");
        if !announced.starts_with(&expected) {
            wrong.push(format!("{body}\n    {}\n", announced.lines().next().unwrap()));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.concat());
}
