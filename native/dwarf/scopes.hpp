// The functions and inlined calls of `.debug_info`, with their ranges of addresses.
#pragma once

#include <unordered_map>
#include <vector>

#include "cursor.hpp"

namespace perfloom::dwarf {

struct Sections {
    In<uint8_t> info, abbrev, ranges, rnglists, addr, str_offsets;
};

struct Scopes {
    Column<int64_t> offset, origin, name;
    Column<int32_t> parent, call_line, call_column;
    Column<int32_t> range_scope;
    Column<int64_t> range_start, range_end;
};

struct Attribute {
    uint64_t name, form, constant;
};

struct Layout {
    uint64_t tag;
    bool has_children;
    std::vector<Attribute> attributes;
};

using Layouts = std::unordered_map<uint64_t, Layout>;

// What units have in common. Entries may share layouts and lists of ranges, so a small section could ask for
// any amount of work: it is metered in steps, of which each byte of the sections pays for a few.
class Shared {
  public:
    static constexpr uint64_t STEPS_PER_BYTE = 16, STEPS_PER_STORED_ROW = 8;

    explicit Shared(const Sections& all)
        : steps_left_(STEPS_PER_BYTE *
                      (all.info.size() + all.abbrev.size() + all.ranges.size() + all.rnglists.size())) {}

    void spend(uint64_t steps) {
        require(steps <= steps_left_, "its entries use the same tables more often than the limit allows");
        steps_left_ -= steps;
    }

    std::unordered_map<uint64_t, Layouts> layouts;  // by the offset of their table

  private:
    uint64_t steps_left_;
};

class UnitReader {
  public:
    UnitReader(const Sections& sections, Shared& shared, Scopes& scopes, Cursor unit, uint64_t start,
               uint64_t offset_size)
        : sections_(sections),
          shared_(shared),
          scopes_(scopes),
          unit_(unit),
          start_(start),
          offset_size_(offset_size) {}

    void read() {
        if (!read_header()) return;
        std::vector<int32_t> enclosing{-1};
        while (!unit_.done() && !enclosing.empty()) {
            const uint64_t offset = unit_.at, code = unit_.leb();
            if (!code) {
                enclosing.pop_back();
                continue;
            }
            const auto found = layouts_->find(code);
            require(found != layouts_->end(), DAMAGED);
            const Layout& layout = found->second;
            const Entry entry = read_entry(layout);
            int32_t scope = enclosing.back();
            if (layout.tag == COMPILE_UNIT) base_ = address_of(entry.low);
            if (layout.tag == SUBPROGRAM) scope = add(offset, entry, -1);
            if (layout.tag == INLINED_SUBROUTINE) scope = add(offset, entry, scope);
            if (layout.has_children) enclosing.push_back(scope);
        }
    }

  private:
    enum Tag { COMPILE_UNIT = 0x11, INLINED_SUBROUTINE = 0x1d, SUBPROGRAM = 0x2e };
    enum Meaning { ABSENT, NUMBER, ADDRESS, INDEX, REFERENCE, STRING, STRING_OFFSET };
    static constexpr uint64_t IMPLICIT_CONST = 0x21;

    struct Value {
        Meaning meaning = ABSENT;
        uint64_t number = 0;
    };
    struct Entry {
        Value name, low, high, ranges, origin, call_line, call_column;
    };

    bool read_header() {
        version_ = unit_.fixed(2);
        if (version_ < 2 || version_ > 5) return false;
        if (version_ == 5) {
            const uint64_t kind = unit_.fixed(1);
            if (kind != 1 && kind != 3) return false;  // neither a whole nor a partial unit of code
            address_size_ = unit_.fixed(1);
        }
        const uint64_t table_offset = unit_.fixed(offset_size_);
        if (version_ < 5) address_size_ = unit_.fixed(1);
        require(address_size_ == 8, DAMAGED);
        const auto [known, is_new] = shared_.layouts.try_emplace(table_offset);
        if (is_new) read_layouts(Cursor(sections_.abbrev, table_offset), known->second);
        layouts_ = &known->second;
        return true;
    }

    void read_layouts(Cursor table, Layouts& layouts) {
        while (const uint64_t code = table.leb()) {
            shared_.spend(4 * Shared::STEPS_PER_STORED_ROW);
            Layout& layout = layouts[code] = {table.leb(), table.fixed(1) != 0, {}};
            for (uint64_t name, form; name = table.leb(), form = table.leb(), name || form;) {
                shared_.spend(Shared::STEPS_PER_STORED_ROW);
                layout.attributes.push_back({name, form, form == IMPLICIT_CONST ? table.leb(true) : 0});
            }
        }
    }

    Entry read_entry(const Layout& layout) {
        Entry entry;
        shared_.spend(layout.attributes.size());
        for (const Attribute& attribute : layout.attributes) {
            const Value value = read_value(attribute);
            switch (attribute.name) {
                case 0x03: entry.name = value; break;
                case 0x11: entry.low = value; break;
                case 0x12: entry.high = value; break;
                case 0x31:  // abstract origin
                case 0x47: entry.origin = value; break;
                case 0x55: entry.ranges = value; break;
                case 0x57: entry.call_column = value; break;
                case 0x59: entry.call_line = value; break;
                case 0x72: strings_base_ = value.number; break;
                case 0x73: addresses_base_ = value.number; break;
                case 0x74: lists_base_ = value.number; break;
            }
        }
        return entry;
    }

    // The forms are numbered in section 7.5.6 of DWARF 5.
    Value read_value(const Attribute& attribute) {
        uint64_t form = attribute.form;
        while (form == 0x16) form = unit_.leb();
        // clang-format off
        switch (form) {
            case 0x01: return {ADDRESS, unit_.fixed(address_size_)};
            case 0x03: return skipped(unit_.fixed(2));
            case 0x04: return skipped(unit_.fixed(4));
            case 0x05: return {NUMBER, unit_.fixed(2)};
            case 0x06: return {NUMBER, unit_.fixed(4)};
            case 0x07: return {NUMBER, unit_.fixed(8)};
            case 0x08: return inline_string();
            case 0x09: case 0x18: return skipped(unit_.leb());
            case 0x0a: return skipped(unit_.fixed(1));
            case 0x0b: case 0x0c: return {NUMBER, unit_.fixed(1)};
            case 0x0d: case 0x0f: return {NUMBER, unit_.leb(form == 0x0d)};
            case 0x0e: return {STRING_OFFSET, unit_.fixed(offset_size_)};
            case 0x10: return {REFERENCE, unit_.fixed(version_ == 2 ? address_size_ : offset_size_)};
            case 0x11: case 0x12: case 0x13: case 0x14: return {REFERENCE, start_ + unit_.fixed(1 << (form - 0x11))};
            case 0x15: return {REFERENCE, start_ + unit_.leb()};
            case 0x17: return {NUMBER, unit_.fixed(offset_size_)};
            case 0x19: return {};
            case 0x1a: case 0x1b: case 0x22: case 0x23: return {INDEX, unit_.leb()};
            case 0x1c: return skipped(4);
            case 0x1d: case 0x1f: case 0x1f20: case 0x1f21: return skipped(offset_size_);
            case 0x1e: return skipped(16);
            case 0x20: case 0x24: return skipped(8);
            case IMPLICIT_CONST: return {NUMBER, attribute.constant};
            case 0x25: case 0x26: case 0x27: case 0x28: return {INDEX, unit_.fixed(form - 0x24)};
            case 0x29: case 0x2a: case 0x2b: case 0x2c: return {INDEX, unit_.fixed(form - 0x28)};
        }
        // clang-format on
        throw std::invalid_argument(DAMAGED);
    }

    Value skipped(uint64_t size) {
        unit_.skip(size);
        return {};
    }

    Value inline_string() {
        const Value value{STRING, unit_.at};
        while (unit_.fixed(1)) continue;
        return value;
    }

    uint64_t indexed(const In<uint8_t>& section, uint64_t base, uint64_t index, uint64_t size) const {
        return Cursor(section, base + index * size).fixed(size);
    }

    uint64_t address_at(uint64_t index) const {
        return indexed(sections_.addr, addresses_base_, index, address_size_);
    }
    uint64_t address_of(Value value) const {
        return value.meaning == INDEX ? address_at(value.number) : value.number;
    }

    int64_t place_of(Value name) const {
        if (name.meaning == INDEX)
            return indexed(sections_.str_offsets, strings_base_, name.number, offset_size_);
        if (name.meaning == STRING) return ~name.number;
        return name.meaning == STRING_OFFSET ? name.number : -1;
    }

    int32_t add(uint64_t offset, const Entry& entry, int32_t parent) {
        const int32_t scope = as_index(scopes_.offset.size());
        scopes_.offset.push_back(offset);
        scopes_.origin.push_back(entry.origin.meaning == REFERENCE ? entry.origin.number : -1);
        scopes_.name.push_back(place_of(entry.name));
        scopes_.parent.push_back(parent);
        scopes_.call_line.push_back(int32_t(entry.call_line.number));
        scopes_.call_column.push_back(int32_t(entry.call_column.number));
        if (entry.ranges.meaning) {
            version_ < 5 ? read_ranges(scope, entry.ranges.number) : read_range_list(scope, entry.ranges);
        } else if (entry.low.meaning && entry.high.meaning) {
            const uint64_t low = address_of(entry.low);
            add_range(scope, low,
                      entry.high.meaning == NUMBER ? low + entry.high.number : address_of(entry.high));
        }
        return scope;
    }

    void add_range(int32_t scope, uint64_t start, uint64_t end) {
        scopes_.range_scope.push_back(scope);
        scopes_.range_start.push_back(start);
        scopes_.range_end.push_back(end);
    }

    void read_ranges(int32_t scope, uint64_t offset) {
        Cursor list(sections_.ranges, offset);
        for (uint64_t base = base_, start, end; start = list.fixed(8), end = list.fixed(8), start || end;) {
            shared_.spend(Shared::STEPS_PER_STORED_ROW);
            start == ~uint64_t(0) ? void(base = end) : add_range(scope, base + start, base + end);
        }
    }

    void read_range_list(int32_t scope, Value place) {
        enum { END, BASE_INDEX, INDEXES, INDEX_AND_SIZE, OFFSETS, BASE, ADDRESSES, ADDRESS_AND_SIZE };
        const bool is_index = place.meaning == INDEX;
        Cursor list(sections_.rnglists, is_index ? lists_base_ + indexed(sections_.rnglists, lists_base_,
                                                                         place.number, offset_size_)
                                                 : place.number);
        for (uint64_t base = base_, kind; (kind = list.fixed(1)) != END;) {
            require(kind <= ADDRESS_AND_SIZE, DAMAGED);
            shared_.spend(Shared::STEPS_PER_STORED_ROW);
            const uint64_t start = kind < OFFSETS    ? address_at(list.leb())
                                   : kind == OFFSETS ? base + list.leb()
                                                     : list.fixed(8);
            switch (kind) {
                case BASE_INDEX:
                case BASE: base = start; break;
                case INDEXES: add_range(scope, start, address_at(list.leb())); break;
                case OFFSETS: add_range(scope, start, base + list.leb()); break;
                case ADDRESSES: add_range(scope, start, list.fixed(8)); break;
                default: add_range(scope, start, start + list.leb());
            }
        }
    }

    const Sections& sections_;
    Shared& shared_;
    Scopes& scopes_;
    Cursor unit_;
    const uint64_t start_, offset_size_;
    uint64_t version_ = 0, address_size_ = 0, base_ = 0, strings_base_ = 0, addresses_base_ = 0,
             lists_base_ = 0;
    const Layouts* layouts_ = nullptr;
};

}  // namespace perfloom::dwarf
