//! The names that gfortran takes for its own, unless a declaration says otherwise, and those of BLAS.

use crate::word_list::is_listed;

const FUNCTIONS: &str = "abs access achar acos acosd acosh adjustl adjustr aimag aint alarm algama all allocated alog \
    alog10 amax0 amax1 amin0 amin1 amod and anint any asin asind asinh associated atan atan2 atan2d atand atanh besj0 \
    besj1 besjn bessel_j0 bessel_j1 bessel_jn bessel_y0 bessel_y1 bessel_yn besy0 besy1 besyn bge bgt bit_size ble blt \
    btest cabs ccos cdabs cdcos cdexp cdlog cdsin cdsqrt ceiling cexp char chdir chmod clog cmplx \
    command_argument_count complex conjg cos cosd cosh cotan cotand count cshift csin csqrt ctime dabs dacos dacosd \
    dacosh dasin dasind dasinh datan datan2 datan2d datand datanh dbesj0 dbesj1 dbesjn dbesy0 dbesy1 dbesyn dble dcmplx \
    dconjg dcos dcosd dcosh dcotan dcotand ddim derf derfc dexp dfloat dgamma digits dim dimag dint dlgama dlog dlog10 \
    dmax1 dmin1 dmod dnint dot_product dprod dreal dshiftl dshiftr dsign dsin dsind dsinh dsqrt dtan dtand dtanh dtime \
    eoshift epsilon erf erfc erfc_scaled etime exp exponent extends_type_of fdate fget fgetc findloc float floor fnum \
    fput fputc fraction fstat ftell gamma getcwd getgid getpid getuid hostnm huge hypot iabs iachar iall iand iany \
    iargc ibclr ibits ibset ichar idim idint idnint ieor ierrno ifix imag image_index imagpart index int int2 int8 ior \
    iparity irand is_contiguous is_iostat_end is_iostat_eor isatty ishft ishftc isign isnan kill kind lbound lcobound \
    leadz len len_trim lgamma lge lgt link lle llt lnblnk loc log log10 log_gamma logical long lshift lstat malloc \
    maskl maskr matmul max max0 max1 maxexponent maxloc maxval mclock mclock8 merge merge_bits min min0 min1 \
    minexponent minloc minval mod modulo nearest new_line nint norm2 not null num_images or pack parity popcnt poppar \
    precision present product radix ran rand range rank real realpart rename repeat reshape rrspacing rshift \
    same_type_as scale scan secnds second selected_char_kind selected_int_kind selected_real_kind set_exponent shape \
    shifta shiftl shiftr short sign signal sin sind sinh size sizeof sngl spacing spread sqrt stat storage_size sum \
    symlnk system tan tand tanh this_image time time8 tiny trailz transfer transpose trim ttynam ubound ucobound umask \
    unlink unpack verify xor zabs zcos zexp zlog zsin zsqrt";

const SUBROUTINES: &str = "abort alarm atomic_add atomic_and atomic_cas atomic_define atomic_or atomic_ref atomic_xor \
    backtrace chdir chmod co_broadcast co_max co_min co_reduce co_sum cpu_time ctime date_and_time dtime etime \
    event_query execute_command_line exit fdate fget fgetc flush fput fputc free fseek fstat ftell gerror get_command \
    get_command_argument get_environment_variable getarg getcwd getenv getlog gmtime hostnm idate itime kill link lstat \
    ltime move_alloc mvbits perror random_init random_number random_seed rename second signal sleep srand stat symlnk \
    system system_clock ttynam umask unlink";

/// The intrinsic functions that have state, or effects.
const IMPURE: &str = "access alarm chdir chmod ctime dtime etime fdate fget fgetc fput fputc fstat ftell getcwd hostnm \
    irand kill link lstat malloc mclock mclock8 ran rand rename secnds second signal stat symlnk system time time8 umask \
    unlink";

/// Those of BLAS and LAPACK that solvers use, after the letter of their type.
const BLAS_CALLS: &str = "axpy copy dot nrm2 asum scal swap gemv gemm ger symv symm syrk trsv trsm trmm gesv getrf getrs \
    getri gels geev gesvd gtsv gbsv posv potrf potrs syev geqrf lamch";

/// How a procedure is called. An intrinsic function is no bar to an external subroutine of its name, nor the reverse.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Usage {
    Function,
    Subroutine,
}

pub fn is_intrinsic(name: &str, usage: Usage) -> bool {
    is_listed(if usage == Usage::Function { FUNCTIONS } else { SUBROUTINES }, name)
}

pub fn is_impure(function: &str) -> bool {
    is_listed(IMPURE, function)
}

pub fn is_blas(name: &str) -> bool {
    name.strip_prefix(['s', 'd', 'c', 'z']).is_some_and(|rest| is_listed(BLAS_CALLS, rest))
}

/// Whether this is a routine of BLAS or LAPACK that is known only to read its argument at `position`.
pub fn blas_reads(name: &str, position: usize) -> bool {
    let written: &[usize] = match name.get(1..).filter(|_| is_blas(name)) {
        Some("dot" | "nrm2" | "asum" | "lamch") => &[],
        Some("scal") => &[2],
        Some("copy") => &[3],
        Some("axpy") => &[4],
        Some("trsv") => &[6],
        Some("ger") => &[7],
        Some("symv") => &[8],
        Some("gemv" | "trsm" | "trmm") => &[9],
        Some("gemm") => &[11],
        Some("potrs") => &[5, 7],
        Some("getrs") => &[6, 8],
        _ => return false,
    };
    !written.contains(&position)
}
