//! Finds the callers in the top of a program's stack.

use crate::collect::{perf::user_state::UserState, symbols::caller_rule::CallerRule};

const MOST_FRAMES: usize = 32;
/// Above these, Arm's pointer authentication signs a return address.
const ADDRESS_BITS: u64 = if cfg!(target_arch = "aarch64") { (1 << 48) - 1 } else { u64::MAX };

/// An address within each function, innermost first, as far as the stack reaches. `None` if a rule is not known.
pub fn addresses(state: &UserState, mut rule_at: impl FnMut(u64) -> Option<CallerRule>) -> Option<Vec<u64>> {
    let UserState { mut frame_pointer, mut link_register, mut stack_pointer, .. } = *state;
    let mut found = vec![state.instruction_pointer];
    while found.len() < MOST_FRAMES {
        let rule = rule_at(found[found.len() - 1])?;
        let base = if rule.is_from_frame_pointer { frame_pointer } else { stack_pointer };
        stack_pointer = base.wrapping_add_signed(rule.offset);
        let saved = |offset| state.word_at(stack_pointer.wrapping_add_signed(offset));
        // Only the innermost function still has its return address in the register.
        let in_register = link_register.take().filter(|_| rule != CallerRule::NO_CALLER);
        let Some(return_address @ 1..) = rule.return_address.map_or(in_register, saved).map(|own| own & ADDRESS_BITS)
        else {
            break;
        };
        if let Some(offset) = rule.frame_pointer {
            frame_pointer = saved(offset).unwrap_or(0);
        }
        // After a function's last call, the return address is the next function's.
        found.push(return_address - 1);
    }
    Some(found)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_function_without_a_frame_pointer_does_not_hide_its_caller() {
        // The innermost has one word of its own, and its caller a frame whose pointer is still in the register.
        let words = [0xdead, 0x201, 0x7040, 0x301u64];
        let state = UserState {
            stack: words.iter().flat_map(|word| word.to_ne_bytes()).collect(),
            stack_pointer: 0x7000,
            frame_pointer: 0x7010,
            instruction_pointer: 0x100,
            link_register: None,
        };
        let leaf = CallerRule { offset: 16, return_address: Some(-8), ..CallerRule::NO_CALLER };
        let rule_at = |address| Some(if address == 0x100 { leaf } else { CallerRule::BY_FRAME_POINTER });
        assert_eq!(addresses(&state, rule_at), Some(vec![0x100, 0x200, 0x300]));
        assert_eq!(addresses(&state, |address| (address == 0x100).then_some(leaf)), None);
    }
}
