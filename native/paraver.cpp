// Paraver records: split by thread into compact pages, decoded one thread at a time, and printed.
#include <cstring>
#include <vector>

#include "common/interner.hpp"
#include "common/number.hpp"

using namespace perfloom;

namespace {

// A page holds records as a tag and numbers. A thread's last page is filled up with PADDING.
enum Tag : uint8_t { PADDING, STATE, EVENTS, SEND, RECEIVE };

constexpr size_t PAGE_BYTES = 256;
// States and messages are listed among the event types under these, which no event can have.
constexpr uint64_t STATE_TYPE = 0xFFFFFFFE, MESSAGE_TYPE = 0xFFFFFFFF;

// A number is its value times 8 plus its length in bytes, or else a zero byte and the full eight.
constexpr size_t LONGEST_NUMBER = 9;
static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "numbers are read and written as whole words");

uint8_t* put_number(uint8_t* at, uint64_t number) {
    size_t length = (74 - __builtin_clzll(number | 1)) / 8;
    if (length < 8) {
        number = number << 3 | length;
    } else {
        *at++ = 0;
        length = 8;
    }
    std::memcpy(at, &number, 8);
    return at + length;
}

uint64_t take_number(const uint8_t*& at, const uint8_t* end) {
    require(at < end, "a page is damaged");
    const size_t stated = *at & 7, length = stated ? stated : 8;
    at += !stated;
    uint64_t word = 0;
    if (end - at >= 8) {
        std::memcpy(&word, at, 8);
    } else {
        require(size_t(end - at) >= length, "a page is damaged");
        for (size_t byte = 0; byte < length; ++byte) word |= uint64_t(at[byte]) << 8 * byte;
    }
    at += length;
    return stated ? (word & ~(~uint64_t(0) << 8 * length)) >> 3 : word;
}

// Reads up to eight digits at once, as the bytes of one word.
uint64_t take_digits(const char*& at, const char* end) {
    uint64_t number = 0;
    if (end - at >= 8) {
        uint64_t word;
        std::memcpy(&word, at, 8);
        word ^= 0x3030303030303030;
        const uint64_t others = (word | (word + 0x7676767676767676)) & 0x8080808080808080;
        const int digits = others ? __builtin_ctzll(others) / 8 : 8;
        if (digits == 0) return 0;
        word <<= 64 - 8 * digits;
        word = (word * 10 + (word >> 8)) & 0x00FF00FF00FF00FF;
        word = (word * 100 + (word >> 16)) & 0x0000FFFF0000FFFF;
        number = (word * 10000 + (word >> 32)) & 0xFFFFFFFF;
        at += digits;
    }
    for (; is_digit(*at); ++at) number = 10 * number + (*at - '0');
    return number;
}

bool fits_64_bits(const char* first, const char* last) {
    uint64_t number;
    return std::from_chars(first, last, number).ec == std::errc();
}

// Numbers pairs of a small id and any value.
class PairInterner {
  public:
    int32_t intern(int32_t id, uint64_t value) { return pairs_.intern(key(id, values_.intern(value))); }
    int32_t find(int32_t id, uint64_t value) const { return pairs_.find(key(id, values_.find(value))); }

  private:
    static uint64_t key(int32_t id, int32_t value) { return uint64_t(id) << 32 | uint32_t(value); }
    Interner values_, pairs_;
};

Interner intern_all(const In<int64_t>& keys) {
    Interner interner;
    for (size_t row = 0; row < keys.size(); ++row) interner.intern(keys(row));
    require(interner.size() == keys.size(), "a type is listed twice");
    return interner;
}

class Stream {
  public:
    void put(Tag tag, const uint64_t* numbers, size_t count) {
        const size_t most = size_ + 1 + LONGEST_NUMBER * count;
        if (most > bytes_.size()) bytes_.resize(2 * most);
        uint8_t* at = bytes_.data() + size_;
        *at++ = tag;
        for (size_t index = 0; index < count; ++index) at = put_number(at, numbers[index]);
        size_ = at - bytes_.data();
    }
    size_t pages() const { return (size_ + PAGE_BYTES - 1) / PAGE_BYTES; }
    void copy_to(uint8_t* target) const { std::memcpy(target, bytes_.data(), size_); }

  private:
    std::vector<uint8_t> bytes_;
    size_t size_ = 0;
};

class Scanner {
  public:
    Scanner(const In<int64_t>& listed, const In<int64_t>& watched, uint64_t latest)
        : listed_(intern_all(listed)), watched_(intern_all(watched)), latest_(latest) {}

    void scan(const char* text, size_t size, uint64_t offset) {
        require(size == 0 || text[size - 1] == '\n', "the text must end with a line");
        for (const char *line = text, *end = text + size; line < end; ++lines_) {
            const char* at = line;
            const bool numbers = split(at, end);
            if (!(numbers && record(offset + (line - text))) && *line != '\n') {
                other_line_.push_back(lines_);
                other_start_.push_back(line - text);
            }
            line = 1 + (numbers ? at : static_cast<const char*>(std::memchr(at, '\n', end - at)));
        }
        for (size_t id = 0; id < streams_.size(); ++id) {
            for (size_t page = streams_[id].pages(); page > 0; --page) page_thread_.push_back(threads_[id]);
        }
        pages_ = Column<uint8_t>(page_thread_.size() * PAGE_BYTES, PADDING);
        size_t page = 0;
        for (const Stream& stream : streams_) {
            stream.copy_to(pages_.data() + page * PAGE_BYTES);
            page += stream.pages();
        }
    }

    nb::tuple to_python() {
        return nb::make_tuple(to_tuple(page_thread_, pages_), to_tuple(seen_application_, seen_type_),
                              to_tuple(pair_type_, pair_value_),
                              to_tuple(watch_thread_, watch_time_, watch_type_, watch_value_),
                              to_tuple(other_line_, other_start_),
                              nb::make_tuple(lines_, last_start_, last_time_));
    }

  private:
    // Reads a line of numbers between colons, and stops at its end. The final line feed bounds every loop.
    bool split(const char*& stop, const char* end) {
        const char* at = stop;
        size_t count = 0;
        bool colon;
        do {
            const bool negative = *at == '-';
            if (negative) ++at;
            const char* first = at;
            const uint64_t number = take_digits(at, end);
            if (at == first || (at - first >= 20 && !fits_64_bits(first, at))) return false;
            if (count == field_.size()) field_.resize(2 * count);
            field_[count++] = negative ? -number : number;
            if ((colon = *at == ':')) ++at;
        } while (colon && *at > ' ');
        while (*at == ' ' || *at == '\t') ++at;
        stop = at;
        count_ = count;
        return *at == '\n';
    }

    bool record(uint64_t offset) {
        uint64_t* field = field_.data();
        if (field[0] == 4) return true;  // a collective, which its events describe too
        if (count_ < 6 || !is_thread(field + 2) || field[5] > latest_) return false;
        const uint64_t application = field[2], thread = pack(field + 2), time = field[5];
        if (field[0] == 1 && count_ == 8 && field[6] >= time && field[6] <= latest_) {
            note(application, STATE_TYPE, field[7]);
            stream(thread).put(STATE, field + 5, 3);
            last_time_ = std::max(last_time_, field[6]);
        } else if (field[0] == 2 && count_ % 2 == 0) {
            for (size_t at = 6; at < count_; at += 2) {
                if (field[at] >= STATE_TYPE) return false;
            }
            for (size_t at = 6; at < count_; at += 2) {
                if (!note(application, field[at], field[at + 1])) continue;
                watch_thread_.push_back(thread);
                watch_time_.push_back(time);
                watch_type_.push_back(field[at]);
                watch_value_.push_back(field[at + 1]);
            }
            // Types that follow each other are alike, so their difference is short.
            for (size_t at = count_ - 2; at > 6; at -= 2) field[at] ^= field[at - 2];
            field[4] = (count_ - 6) / 2;
            stream(thread).put(EVENTS, field + 4, count_ - 4);
        } else if (field[0] == 3 && count_ >= 15 && is_thread(field + 8) &&
                   std::max({field[6], field[11], field[12]}) <= latest_ && field[13] < uint64_t(1) << 62) {
            note(application, MESSAGE_TYPE, 0);
            note(field[8], MESSAGE_TYPE, 0);
            const uint64_t receiver = pack(field + 8);
            const uint64_t send[] = {time, field[6], receiver, field[13], field[14], offset};
            const uint64_t receive[] = {field[11], field[12], thread, field[13], field[14], offset};
            stream(thread).put(SEND, send, 6);
            stream(receiver).put(RECEIVE, receive, 6);
            last_time_ = std::max(last_time_, field[12]);
        } else {
            return false;
        }
        last_start_ = std::max(last_start_, time);
        last_time_ = std::max(last_time_, time);
        return true;
    }

    static bool is_thread(const uint64_t* id) {
        return id[0] - 1 < 0x7FFF && id[1] - 1 < 0xFFFFFF && id[2] - 1 < 0xFFFFFF;
    }
    static uint64_t pack(const uint64_t* id) { return id[0] << 48 | id[1] << 24 | id[2]; }

    Stream& stream(uint64_t thread) {
        const size_t id = thread_ids_.intern(thread);
        if (id == streams_.size()) {
            streams_.emplace_back();
            threads_.push_back(thread);
        }
        return streams_[id];
    }

    // Returns whether the type is watched.
    bool note(uint64_t application, uint64_t type, uint64_t value) {
        const size_t id = seen_.intern(application << 32 | type);
        if (id == interest_.size()) {
            interest_.push_back({listed_.find(type), watched_.find(type) >= 0});
            seen_application_.push_back(application);
            seen_type_.push_back(type);
        }
        const auto [listed, watched] = interest_[id];
        if (listed >= 0 && size_t(pairs_.intern(listed, value)) == pair_type_.size()) {
            pair_type_.push_back(type);
            pair_value_.push_back(value);
        }
        return watched;
    }

    const Interner listed_, watched_;
    const uint64_t latest_;
    std::vector<uint64_t> field_ = std::vector<uint64_t>(64);
    size_t count_ = 0;
    Interner thread_ids_, seen_;
    PairInterner pairs_;
    std::vector<Stream> streams_;
    std::vector<uint64_t> threads_;
    std::vector<std::pair<int32_t, bool>> interest_;
    Column<uint8_t> pages_;
    Column<int64_t> page_thread_, seen_application_, seen_type_, pair_type_, pair_value_, watch_thread_,
        watch_time_, watch_type_, watch_value_, other_line_, other_start_;
    uint64_t lines_ = 0, last_start_ = 0, last_time_ = 0;
};

nb::tuple scan(In<uint8_t> text, uint64_t offset, In<int64_t> listed, In<int64_t> watched, uint64_t latest) {
    Scanner scanner(listed, watched, latest);
    without_gil([&] { scanner.scan(reinterpret_cast<const char*>(text.data()), text.size(), offset); });
    return scanner.to_python();
}

nb::tuple decode(In<uint8_t> pages, uint64_t tick, In<int64_t> types, In<int32_t> counter_of_type,
                 In<int32_t> pair_type, In<int64_t> pair_value) {
    require(types.size() == counter_of_type.size() && pair_type.size() == pair_value.size(),
            "columns differ in length");
    Column<int64_t> states, sends, receives, event_time, event_value, sample_time;
    Column<int32_t> event_type, event_pair, sample_counter;
    Column<double> sample_value;
    without_gil([&] {
        const Interner type_ids = intern_all(types);
        PairInterner pairs;
        for (size_t row = 0; row < pair_type.size(); ++row) pairs.intern(pair_type(row), pair_value(row));

        const uint8_t *at = pages.data(), *end = at + pages.size();
        auto next = [&] { return take_number(at, end); };
        while (at < end) {
            const uint8_t tag = *at++;
            if (tag == EVENTS) {
                const uint64_t count = next(), time = next() * tick;
                for (uint64_t pair = 0, number = 0; pair < count; ++pair) {
                    const int32_t type = type_ids.find(number ^= next());
                    const int64_t value = next();
                    require(type >= 0, "a type is not listed");
                    if (counter_of_type(type) >= 0) {
                        sample_time.push_back(time);
                        sample_counter.push_back(counter_of_type(type));
                        sample_value.push_back(double(value));
                    } else {
                        event_time.push_back(time);
                        event_type.push_back(type);
                        event_value.push_back(value);
                        event_pair.push_back(pairs.find(type, value));
                    }
                }
            } else if (tag != PADDING) {
                Column<int64_t>& rows = tag == STATE ? states : tag == SEND ? sends : receives;
                for (int field = 0; field < (tag == STATE ? 3 : 6); ++field) {
                    rows.push_back(next() * (field < 2 ? tick : 1));
                }
            }
        }
    });
    return nb::make_tuple(to_tuple(states, sends, receives),
                          to_tuple(event_time, event_type, event_value, event_pair),
                          to_tuple(sample_time, sample_counter, sample_value));
}

using Table = nb::ndarray<const int64_t, nb::ndim<2>, nb::c_contig, nb::device::cpu>;

nb::object format(Table rows, Table threads, Table messages) {
    require(rows.shape(1) == 4 && threads.shape(1) == 4, "a table has the wrong width");
    Column<uint8_t> text;
    without_gil([&] {
        auto put = [&](char before, int64_t number) {
            char digits[20];
            text.push_back(before);
            const char* end = std::to_chars(digits, digits + sizeof digits, number).ptr;
            for (const char* at = digits; at < end; ++at) text.push_back(*at);
        };
        for (size_t row = 0; row < rows.shape(0); ++row) {
            const uint64_t kind = rows(row, 1) & 3, thread = rows(row, 1) >> 2, first = rows(row, 2);
            require(thread < threads.shape(0) && (kind != 3 || first < messages.shape(0)),
                    "an index is out of range");
            if (kind != 2 || row == 0 || rows(row - 1, 0) != rows(row, 0) ||
                rows(row - 1, 1) != rows(row, 1)) {
                put('\n', kind);
                for (size_t at = 0; at < 4; ++at) put(':', threads(thread, at));
                put(':', rows(row, 0));
            }
            if (kind == 3) {
                for (size_t at = 0; at < messages.shape(1); ++at) put(':', messages(first, at));
            } else {
                put(':', rows(row, 2));
                put(':', rows(row, 3));
            }
        }
    });
    return text.to_numpy();
}

// The number after a record's fifth colon. Any other line has the earliest time.
int64_t time_of(const uint8_t* at, const uint8_t* end) {
    int64_t time = std::numeric_limits<int64_t>::min();
    if (*at < '1' || *at > '4') return time;
    for (int colons = 0; colons < 5 && at < end;) colons += *at++ == ':';
    std::from_chars(reinterpret_cast<const char*>(at), reinterpret_cast<const char*>(end), time);
    return time;
}

nb::object interleave(In<uint8_t> first, In<uint8_t> second) {
    struct Lines {
        const uint8_t *at, *end, *next = nullptr;
        int64_t time = 0;

        void look() {
            if (at == end) return;
            const void* feed = std::memchr(at, '\n', end - at);
            require(feed, "the last line has no end");
            next = static_cast<const uint8_t*>(feed) + 1;
            time = time_of(at, next);
        }
    } a{first.data(), first.data() + first.size()}, b{second.data(), second.data() + second.size()};
    Column<uint8_t> text(first.size() + second.size());
    without_gil([&] {
        a.look(), b.look();
        for (uint8_t* out = text.data(); a.at != a.end && b.at != b.end;) {
            Lines& earlier = b.time < a.time ? b : a;
            out = std::copy(earlier.at, earlier.next, out);
            earlier.at = earlier.next;
            earlier.look();
        }
    });
    return nb::make_tuple(text.to_numpy(), a.at - first.data(), b.at - second.data());
}

}  // namespace

NB_MODULE(paraver, module) {
    module.attr("PAGE_BYTES") = PAGE_BYTES;
    module.attr("STATE_TYPE") = STATE_TYPE;
    module.attr("MESSAGE_TYPE") = MESSAGE_TYPE;
    module.def("scan", scan);
    module.def("decode", decode);
    module.def("format", format);
    module.def("interleave", interleave);
}
