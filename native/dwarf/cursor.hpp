// Reading DWARF's numbers within bounds.
#pragma once

#include <cstring>

#include "../common/arrays.hpp"

namespace perfloom::dwarf {

constexpr const char* DAMAGED = "the debug information is damaged";

struct Cursor {
    const uint8_t* data;
    uint64_t at, end;

    Cursor(const In<uint8_t>& section, uint64_t offset = 0)
        : data(section.data()), at(offset), end(section.size()) {
        require(at <= end, DAMAGED);
    }

    bool done() const { return at >= end; }

    void skip(uint64_t size) {
        require(size <= end - at, DAMAGED);
        at += size;
    }

    uint64_t fixed(uint64_t size) {
        require(size <= 8, DAMAGED);
        skip(size);
        uint64_t value = 0;
        for (uint64_t byte = 1; byte <= size; ++byte) value = value << 8 | data[at - byte];
        return value;
    }

    uint64_t leb(bool is_signed = false) {
        uint64_t value = 0;
        for (uint64_t shift = 0;; shift += 7) {
            require(shift < 128, DAMAGED);  // padding is allowed, but no producer pads so far
            const uint64_t byte = fixed(1);
            if (shift < 64) value |= (byte & 0x7f) << shift;
            if (byte >= 0x80) continue;
            return is_signed && byte & 0x40 && shift < 57 ? value | ~uint64_t(0) << (shift + 7) : value;
        }
    }

    // Splits off the unit that starts here, and tells the size of its offsets.
    Cursor unit(uint64_t& offset_size) {
        uint64_t length = fixed(4);
        offset_size = length == 0xffffffff ? 8 : 4;
        if (offset_size == 8) length = fixed(8);
        Cursor inside = *this;
        skip(length);
        inside.end = at;
        return inside;
    }
};

}  // namespace perfloom::dwarf
