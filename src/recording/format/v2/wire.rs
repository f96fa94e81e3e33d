//! The compact encoding of samples and traces. Every struct and variant carries its length, so that a reader skips
//! the fields that a later release added, and takes as zero the fields that an earlier one lacked.

use super::budget::reserve;
use crate::{
    machine::CpuSet,
    sample::{Reason, TaskName},
};
use std::sync::Arc;

/// A type that can be stored. Zero, false, `None`, an empty string or list, a struct of these and the first variant
/// of an enum are each the single byte 0.
pub trait Wire: Sized {
    fn put(&self, out: &mut Vec<u8>);
    /// `None` if the bytes are not such a value.
    fn take(input: &mut &[u8]) -> Option<Self>;
}

/// Seven bits to a byte, lowest first. The top bit says that more follow.
impl Wire for u64 {
    fn put(&self, out: &mut Vec<u8>) {
        let mut rest = *self;
        while rest >= 0x80 {
            out.push(rest as u8 | 0x80);
            rest >>= 7;
        }
        out.push(rest as u8);
    }

    #[inline]
    fn take(input: &mut &[u8]) -> Option<Self> {
        let mut number = 0;
        for shift in (0..64).step_by(7) {
            let (&byte, rest) = input.split_first()?;
            *input = rest;
            number |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Some(number);
            }
        }
        None
    }
}

/// Types that are stored as a `u64`, with the way there and the way back.
macro_rules! numbers {
    ($($type:ty: $there:expr, $back:expr;)*) => {$(
        impl Wire for $type {
            fn put(&self, out: &mut Vec<u8>) {
                let there: fn($type) -> u64 = $there;
                there(*self).put(out);
            }

            #[inline]
            fn take(input: &mut &[u8]) -> Option<Self> {
                let back: fn(u64) -> Option<$type> = $back;
                back(u64::take(input)?)
            }
        }
    )*};
}

numbers! {
    bool: u64::from, |number| Some(number != 0);
    u8: u64::from, |number| number.try_into().ok();
    u16: u64::from, |number| number.try_into().ok();
    u32: u64::from, |number| number.try_into().ok();
    // The only characters are the letters of tasks' states.
    char: u64::from, |number| u8::try_from(number).ok().filter(u8::is_ascii_alphabetic).map(char::from);
    usize: |value| value as u64, |number| number.try_into().ok();
    i32: |value| zigzag(value.into()), |number| unzigzag(number).try_into().ok();
    i64: zigzag, |number| Some(unzigzag(number));
    // A round number ends in zero bytes, which cost nothing once they lead.
    f64: |value| value.to_bits().swap_bytes(), |number| Some(f64::from_bits(number.swap_bytes()));
    Reason: |reason| reason as u64, |number| Some(Reason::numbered(number));
}

/// Maps 0, -1, 1, -2 to 0, 1, 2, 3, so that a small number of either sign is short.
pub fn zigzag(value: i64) -> u64 {
    ((value << 1) ^ (value >> 63)) as u64
}

pub fn unzigzag(number: u64) -> i64 {
    (number >> 1) as i64 ^ -((number & 1) as i64)
}

fn take_bytes<'a>(input: &mut &'a [u8], length: usize) -> Option<&'a [u8]> {
    let (bytes, rest) = input.split_at_checked(length)?;
    *input = rest;
    Some(bytes)
}

pub fn put_bytes(bytes: &[u8], out: &mut Vec<u8>) {
    bytes.len().put(out);
    out.extend_from_slice(bytes);
}

/// What `put_bytes` wrote.
pub fn take_counted_bytes<'a>(input: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = usize::take(input)?;
    take_bytes(input, length)
}

impl Wire for TaskName {
    fn put(&self, out: &mut Vec<u8>) {
        put_bytes(self.as_bytes(), out);
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        Self::from_utf8(take_counted_bytes(input)?).ok()
    }
}

impl Wire for String {
    fn put(&self, out: &mut Vec<u8>) {
        put_bytes(self.as_bytes(), out);
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        let bytes = take_counted_bytes(input)?;
        reserve::<u8>(bytes.len())?;
        Self::from_utf8(bytes.to_vec()).ok()
    }
}

impl Wire for Arc<str> {
    fn put(&self, out: &mut Vec<u8>) {
        put_bytes(self.as_bytes(), out);
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        let bytes = take_counted_bytes(input)?;
        reserve::<u8>(bytes.len())?;
        str::from_utf8(bytes).ok().map(Self::from)
    }
}

impl<T: Wire> Wire for Vec<T> {
    fn put(&self, out: &mut Vec<u8>) {
        self.len().put(out);
        for item in self {
            item.put(out);
        }
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        let length = reserve::<T>(usize::take(input)?)?;
        let mut items = Self::with_capacity(length.min(input.len()));
        for _ in 0..length {
            items.push(T::take(input)?);
        }
        Some(items)
    }
}

impl<T: Wire> Wire for Arc<T> {
    fn put(&self, out: &mut Vec<u8>) {
        T::put(self, out);
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        reserve::<T>(1)?;
        T::take(input).map(Self::new)
    }
}

impl Wire for CpuSet {
    fn put(&self, out: &mut Vec<u8>) {
        Vec::from_iter(self.iter()).put(out);
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        Vec::take(input).map(Self::from)
    }
}

impl<T: Wire> Wire for Option<T> {
    fn put(&self, out: &mut Vec<u8>) {
        self.is_some().put(out);
        if let Some(value) = self {
            value.put(out);
        }
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        if bool::take(input)? { T::take(input).map(Some) } else { Some(None) }
    }
}

/// 0 and then the value, or 1 plus the number of the reason.
impl<T: Wire> Wire for Result<T, Reason> {
    fn put(&self, out: &mut Vec<u8>) {
        match self {
            Ok(value) => {
                out.push(0);
                value.put(out);
            }
            Err(reason) => (*reason as u64 + 1).put(out),
        }
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        match u64::take(input)? {
            0 => T::take(input).map(Ok),
            number => Some(Err(Reason::numbered(number - 1))),
        }
    }
}

impl<A: Wire, B: Wire> Wire for (A, B) {
    fn put(&self, out: &mut Vec<u8>) {
        self.0.put(out);
        self.1.put(out);
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        Some((A::take(input)?, B::take(input)?))
    }
}

/// A variant's head is its number times 8 plus its length, so that a switch needs only one byte for both. From this
/// length up, the rest of the length follows the head.
const LONG_VARIANT: usize = 7;

/// Writes the fields of one struct or variant.
pub struct FieldWriter<'a> {
    out: &'a mut Vec<u8>,
    /// Where the fields begin. One byte before it is kept for their length.
    start: usize,
    /// Where the last field ends that is not zero.
    end: usize,
}

impl<'a> FieldWriter<'a> {
    pub fn new(out: &'a mut Vec<u8>) -> Self {
        out.push(0);
        Self { start: out.len(), end: out.len(), out }
    }

    pub fn put(&mut self, field: &impl Wire) {
        self.put_with(|out| field.put(out));
    }

    /// A field that has a packing of its own.
    pub fn put_with(&mut self, write: impl FnOnce(&mut Vec<u8>)) {
        let before = self.out.len();
        write(self.out);
        if self.out[before..] != [0] {
            self.end = self.out.len();
        }
    }

    pub fn finish_struct(self) {
        let length = self.end - self.start;
        self.finish(length, None);
    }

    pub fn finish_variant(self, number: usize) {
        let length = self.end - self.start;
        self.finish(8 * number + length.min(LONG_VARIANT), length.checked_sub(LONG_VARIANT));
    }

    fn finish(self, head: usize, more_length: Option<usize>) {
        // Zero fields at the end are left out, so a field that is seldom used costs nothing.
        self.out.truncate(self.end);
        if head < 0x80 && more_length.is_none() {
            self.out[self.start - 1] = head as u8;
            return;
        }
        // The head needs more than the byte that was kept: append it, and turn it to the front.
        head.put(self.out);
        if let Some(length) = more_length {
            length.put(self.out);
        }
        let head_bytes = self.out.len() - self.end;
        self.out[self.start..].rotate_right(head_bytes);
        self.out.remove(self.start - 1);
    }
}

/// Reads the fields of one struct or variant. Those that nobody takes are skipped.
pub struct FieldReader<'a>(&'a [u8]);

impl<'a> FieldReader<'a> {
    pub fn of_struct(input: &mut &'a [u8]) -> Option<Self> {
        take_counted_bytes(input).map(Self)
    }

    /// The number of the variant, and its fields.
    pub fn of_variant(input: &mut &'a [u8]) -> Option<(usize, Self)> {
        let head = usize::take(input)?;
        let mut length = head % 8;
        if length == LONG_VARIANT {
            length = length.checked_add(usize::take(input)?)?;
        }
        Some((head / 8, Self(take_bytes(input, length)?)))
    }

    /// The number of rows of a table. Its columns may be left out, so the bytes do not bound it.
    pub fn take_rows<T>(&mut self) -> Option<usize> {
        reserve::<T>(self.take()?)
    }

    pub fn take<T: Wire>(&mut self) -> Option<T> {
        self.take_with(T::take)
    }

    pub fn take_with<T>(&mut self, read: impl FnOnce(&mut &'a [u8]) -> Option<T>) -> Option<T> {
        if self.0.is_empty() {
            // A pair is two zeros, and nothing needs more.
            self.0 = &[0; 8];
        }
        read(&mut self.0)
    }
}

/// An enum whose variants are stored by number.
pub trait Variants: Wire {
    /// A higher number was added by a later release.
    const LAST: usize;
}

/// Stores each struct as the listed fields, in this order.
macro_rules! structs {
    ($($type:ident { $($field:ident),* $(,)? })*) => {$(
        impl Wire for $type {
            fn put(&self, out: &mut Vec<u8>) {
                let Self { $($field),* } = self;
                let mut fields = FieldWriter::new(out);
                $(fields.put($field);)*
                fields.finish_struct();
            }

            fn take(input: &mut &[u8]) -> Option<Self> {
                let mut fields = FieldReader::of_struct(input)?;
                Some(Self { $($field: fields.take()?),* })
            }
        }
    )*};
}

/// A struct of which a list can also be read from a table: a struct of the number of rows and a column for each field.
/// A column is a struct too, whose fields are its values.
pub trait Columns: Sized {
    fn take_columns(input: &mut &[u8]) -> Option<Vec<Self>>;
}

/// Like `structs`, for those that are also read from tables.
macro_rules! tables {
    ($($type:ident { $($field:ident),* $(,)? })*) => {$(
        structs! { $type { $($field),* } }

        impl Columns for $type {
            fn take_columns(input: &mut &[u8]) -> Option<Vec<Self>> {
                let mut columns = FieldReader::of_struct(input)?;
                let length = columns.take_rows::<Self>()?;
                $(let mut $field = columns.take_with(FieldReader::of_struct)?;)*
                let mut rows = Vec::with_capacity(length);
                for _ in 0..length {
                    rows.push(Self { $($field: $field.take()?),* });
                }
                Some(rows)
            }
        }
    )*};
}

/// Stores each enum as the number of its variant and the listed fields, in this order.
macro_rules! enums {
    ($($type:ident { $($number:literal $variant:ident $({ $($field:ident),* })?),* $(,)? })*) => {$(
        impl Variants for $type {
            const LAST: usize = *[$($number),*].last().expect("an enum has a variant");
        }

        // A variant with no fields leaves `fields` alone.
        #[allow(unused_mut, unused_variables)]
        impl Wire for $type {
            fn put(&self, out: &mut Vec<u8>) {
                let mut fields = FieldWriter::new(out);
                let number = match self {$(
                    Self::$variant $({ $($field),* })? => {
                        $($(fields.put($field);)*)?
                        $number
                    }
                )*};
                fields.finish_variant(number);
            }

            fn take(input: &mut &[u8]) -> Option<Self> {
                let (number, mut fields) = FieldReader::of_variant(input)?;
                match number {
                    $($number => Some(Self::$variant $({ $($field: fields.take()?),* })?),)*
                    _ => None,
                }
            }
        }
    )*};
}

pub(super) use {enums, structs, tables};
