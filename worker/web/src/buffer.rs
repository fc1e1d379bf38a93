//! Large buffers.

use deno_core::op2;

/// Says that a new buffer is about to be filled. With huge pages, touching it takes a tenth of the time.
#[op2(fast)]
pub fn op_web_will_fill(#[buffer] buffer: &[u8]) {
    const HUGE_PAGE_BYTES: usize = 2 << 20;
    let aligned = buffer.get(buffer.as_ptr().align_offset(HUGE_PAGE_BYTES)..).unwrap_or_default();
    let length = aligned.len() / HUGE_PAGE_BYTES * HUGE_PAGE_BYTES;
    if length > 0 {
        // Needed because nothing in the standard library gives this advice.
        // SAFETY: the range lies within the buffer, and the advice changes none of its bytes.
        #[cfg(target_os = "linux")]
        unsafe {
            libc::madvise(aligned.as_ptr().cast_mut().cast(), length, libc::MADV_HUGEPAGE);
        }
    }
}
