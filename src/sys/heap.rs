//! The C heap, which the program shares with us.

/// Before a large array is made, gives the system back the pages of what has been freed. Such an array is not on the
/// heap, so it would otherwise stand beside the holes that the program's own set-up leaves there.
pub fn make_room_for(bytes: usize) {
    if bytes >= super::buffer::MAPPED_FROM {
        #[cfg(target_env = "gnu")]
        // SAFETY: it has no preconditions, and changes no memory that is in use.
        unsafe {
            libc::malloc_trim(0);
        }
    }
}
