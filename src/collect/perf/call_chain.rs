//! The stack in a sample.

/// In a call chain, a number from here up says whose addresses follow.
const FIRST_CONTEXT: u64 = -4095i64 as u64;
pub const KERNEL_CONTEXT: u64 = -128i64 as u64;
pub const USER_CONTEXT: u64 = -512i64 as u64;

/// Each list has the innermost function first. Both are empty for a virtual machine's code.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Addresses {
    pub kernel: Vec<u64>,
    pub user: Vec<u64>,
}

impl Addresses {
    pub fn of_call_chain(words: impl Iterator<Item = u64>) -> Self {
        let mut addresses = Self::default();
        let mut context = None;
        for word in words {
            let list = match (word, context) {
                // A stack without frame pointers can hold any number, and nothing follows the user's part.
                (FIRST_CONTEXT.., _) if !addresses.user.is_empty() => break,
                (FIRST_CONTEXT.., _) => {
                    context = Some(word);
                    continue;
                }
                (_, Some(KERNEL_CONTEXT)) => &mut addresses.kernel,
                (_, Some(USER_CONTEXT)) => &mut addresses.user,
                _ => continue,
            };
            // After a function's last call, the return address is the next function's.
            list.push(word.saturating_sub(u64::from(!list.is_empty())));
        }
        addresses
    }
}
