// Reads JSON from text that may end anywhere. It takes what real writers emit beyond the standard: NaN,
// control characters in strings, and a comma before a closing bracket.
#pragma once

#include <cstring>
#include <string>
#include <string_view>

#include "common/arrays.hpp"
#include "common/number.hpp"

namespace perfloom {

struct NeedsMoreText {};

class Cursor {
  public:
    Cursor(const char* at, const char* end) : at_(at), end_(end) {}

    const char* position() const { return at_; }

    // The next character that is not white space.
    char peek() {
        while (is_space(current())) ++at_;
        return *at_;
    }

    bool accept(char wanted) {
        if (peek() != wanted) return false;
        ++at_;
        return true;
    }

    // Calls `member` with each key of the object that comes next. The key lasts until the next is read.
    template <class Member>
    void object(Member member) {
        require(accept('{'), "an object was expected");
        while (!accept('}')) {
            require(!is_digit(peek()), "a number has a decimal comma; write the trace with LC_NUMERIC=C");
            require(peek() == '"', "a key was expected");
            const std::string_view key = string(key_);
            require(accept(':'), "a colon was expected");
            member(key);
            require(accept(',') || peek() == '}', "a comma or a closing brace was expected");
        }
    }

    // A string's content, or the text of any other value without white space. It lasts until the next call.
    std::string_view value() {
        const char first = peek();
        if (first == '"') return string(value_);
        if (first == '{' || first == '[') return container();
        const char* start = at_;
        while (is_word(current())) ++at_;
        require(at_ > start, "a value was expected");
        return {start, size_t(at_ - start)};
    }

  private:
    static bool is_space(char c) { return c == ' ' || c == '\n' || c == '\t' || c == '\r'; }

    static bool is_word(char c) {
        return is_digit(c) || c == '.' || c == '-' || c == '+' || unsigned((c | 0x20) - 'a') < 26;
    }

    char current() const {
        if (at_ == end_) throw NeedsMoreText();
        return *at_;
    }

    // With its quotes and escapes.
    std::string_view raw_string() {
        const char* start = at_++;
        for (; current() != '"'; ++at_) {
            if (*at_ == '\\' && ++at_ == end_) throw NeedsMoreText();
        }
        return {start, size_t(++at_ - start)};
    }

    std::string_view string(std::string& buffer) {
        std::string_view raw = raw_string();
        raw = raw.substr(1, raw.size() - 2);
        if (raw.find('\\') == raw.npos) return raw;
        buffer.clear();
        for (size_t at = 0; at < raw.size(); ++at) {
            if (raw[at] != '\\') {
                buffer += raw[at];
            } else if (int32_t code = code_unit(raw, at); code >= 0) {
                at += 5;
                if (const int32_t low = code_unit(raw, at + 1); code >> 10 == 0x36 && low >> 10 == 0x37) {
                    code = 0x10000 + ((code & 0x3FF) << 10 | (low & 0x3FF));
                    at += 6;
                }
                append_utf8(buffer, code >> 11 == 0x1B ? 0xFFFD : code);
            } else if (const size_t known = std::string_view("\"\\/bfnrt").find(raw[at + 1]); known < 8) {
                buffer += "\"\\/\b\f\n\r\t"[known];
                ++at;
            } else {
                buffer += '\\';
            }
        }
        return buffer;
    }

    // The number in a \uXXXX at `at`, or -1.
    static int32_t code_unit(std::string_view text, size_t at) {
        if (at + 6 > text.size() || text[at] != '\\' || text[at + 1] != 'u') return -1;
        int32_t code = 0;
        for (const char c : text.substr(at + 2, 4)) {
            const size_t digit = std::string_view("0123456789abcdef").find(c >= 'A' ? c | 0x20 : c);
            if (digit >= 16) return -1;
            code = code << 4 | int32_t(digit);
        }
        return code;
    }

    static void append_utf8(std::string& text, int32_t code) {
        const int following = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
        text += char((following ? 0xFF80 >> following : 0) | code >> 6 * following);
        for (int rest = following - 1; rest >= 0; --rest) text += char(0x80 | (code >> 6 * rest & 0x3F));
    }

    std::string_view container() {
        value_.clear();
        closers_.clear();
        do {
            const char c = peek();
            if (c == '"') {
                value_ += raw_string();
                continue;
            }
            if (c == '{' || c == '[') closers_ += c == '{' ? '}' : ']';
            if (c == '}' || c == ']') {
                require(c == closers_.back(), "the brackets do not match");
                closers_.pop_back();
            }
            value_ += *at_++;
        } while (!closers_.empty());
        return value_;
    }

    const char* at_;
    const char* end_;
    std::string key_, value_, closers_;
};

}  // namespace perfloom
