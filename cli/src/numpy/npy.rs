//! One array in the `.npy` format.

use super::{Header, ReadError};
use std::io::{self, Read, Write};

/// An array whose header has been read, so that it can be judged before its data costs anything.
pub struct StoredArray<'a> {
    pub header: Header,
    reader: Box<dyn Read + 'a>,
}

impl<'a> StoredArray<'a> {
    pub(super) fn open(mut reader: Box<dyn Read + 'a>) -> Result<Self, ReadError> {
        Ok(Self { header: Header::read(&mut reader)?, reader })
    }

    /// The elements, in C order and this machine's byte order.
    pub fn read_data(&mut self) -> Result<Vec<u8>, ReadError> {
        let Header { dtype, ref dims, swapped, fortran_order } = self.header;
        let expected = dims.iter().fold(dtype.size, |bytes, &size| bytes.saturating_mul(size));

        // The buffer grows as bytes arrive, so a size that the header only claims is never allocated.
        let mut data = Vec::new();
        self.reader.by_ref().take(expected as u64).read_to_end(&mut data)?;
        if data.len() < expected {
            return Err(ReadError::ShortData { expected, found: data.len() });
        }
        // An archive compares its checksum at the end of the entry.
        io::copy(&mut self.reader, &mut io::sink())?;

        if swapped {
            data.chunks_exact_mut(dtype.number_size()).for_each(<[u8]>::reverse);
        }
        Ok(if fortran_order { to_c_order(&data, dims, dtype.size)? } else { data })
    }
}

/// Reorders elements of `element_size` bytes whose first axis varies fastest, so that the last one does.
fn to_c_order(data: &[u8], dims: &[usize], element_size: usize) -> io::Result<Vec<u8>> {
    if data.is_empty() {
        return Ok(Vec::new());
    }
    let mut strides = vec![element_size; dims.len()];
    for axis in 1..dims.len() {
        strides[axis] = strides[axis - 1] * dims[axis - 1];
    }

    let mut reordered = Vec::new();
    reordered.try_reserve_exact(data.len())?;
    let mut index = vec![0; dims.len()];
    let mut offset = 0;
    while reordered.len() < data.len() {
        reordered.extend_from_slice(&data[offset..offset + element_size]);
        for axis in (0..dims.len()).rev() {
            index[axis] += 1;
            offset += strides[axis];
            if index[axis] < dims[axis] {
                break;
            }
            index[axis] = 0;
            offset -= strides[axis] * dims[axis];
        }
    }
    Ok(reordered)
}

/// Writes an array whose data is the concatenation of `parts`.
pub fn write_npy(mut writer: impl Write, header: &Header, parts: &[&[u8]]) -> io::Result<()> {
    writer.write_all(&header.to_bytes())?;
    parts.iter().try_for_each(|part| writer.write_all(part))
}
