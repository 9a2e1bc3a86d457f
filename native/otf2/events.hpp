// Decodes one location's event file.
#pragma once

#include "common/nester.hpp"
#include "otf2/local_definitions.hpp"
#include "otf2/tables.hpp"

namespace perfloom::otf2 {

// Calling contexts, sorted by id. `parent` holds ids.
struct Contexts {
    In<uint32_t> id, parent, region;
};

class EventDecoder {
  public:
    EventDecoder(LocalDefinitions& local, const Layouts& layouts, const Contexts& contexts)
        : local_(local), layouts_(layouts), contexts_(contexts) {}

    [[gnu::flatten]] bool read(const In<uint8_t>& file, uint64_t chunk_size) {
        frames_left_ = FREE_CONTEXT_FRAMES + CONTEXT_FRAMES_A_BYTE * file.size();
        const bool whole =
            for_each_record(file, chunk_size, [this](uint8_t id, Cursor& cursor) { decode(id, cursor); });
        // A sampled stack has no leave events, so its end is no fault.
        while (sampled_ && nester_.depth()) nester_.pop(now_);
        nester_.close_open_spans();
        return whole;
    }

    nb::tuple to_python() {
        return nb::make_tuple(nester_.to_python(), sends_.to_python(), receives_.to_python(),
                              collectives_.to_python(), samples_.to_python(), instants_.to_python(),
                              attributes_.to_python());
    }

  private:
    enum Record : uint8_t {
        TIMESTAMP = 5,
        ATTRIBUTE_LIST = 6,
        ENTER = 12,
        LEAVE,
        SEND,
        ISEND,
        ISEND_COMPLETE,
        IRECV_REQUEST,
        RECV,
        IRECV,
        REQUEST_TEST,
        REQUEST_CANCELLED,
        COLLECTIVE_BEGIN,
        COLLECTIVE_END,
        OMP_FORK,
        OMP_TASK_CREATE = 28,
        OMP_TASK_SWITCH,
        OMP_TASK_COMPLETE,
        METRIC_VALUES,
        CONTEXT_ENTER = 66,
        CONTEXT_LEAVE,
        CONTEXT_SAMPLE,
        COLLECTIVE_REQUEST = 85,
        COLLECTIVE_COMPLETE,
        PROBE = 89,
        MRECV,
        IMRECV_REQUEST,
        IMRECV,
    };
    static constexpr size_t MAX_CONTEXT_DEPTH = 4096;
    // An event of a few bytes can enter a whole stack. A sample of 17 bytes may enter 136 frames on average.
    static constexpr size_t CONTEXT_FRAMES_A_BYTE = 8, FREE_CONTEXT_FRAMES = 1 << 20;

    // Most records are of these three kinds, so they are decoded within the loop.
    void decode(uint8_t id, Cursor& cursor) {
        if (id == TIMESTAMP) {
            now_ = nester_.advance(local_.nanoseconds(cursor.fixed(8)));
            timed_ = true;
        } else if (id == ENTER && timed_) {
            nester_.enter(now_, reference(REGION, cursor));
            attach_pending(nester_.current(), -1);
        } else if (id == LEAVE && timed_) {
            attach_pending(nester_.leave(now_, reference(REGION, cursor)), -1);
        } else {
            decode_other(id, is_bare(id) ? cursor.bare_record() : cursor.record());
        }
    }

    static bool is_bare(uint8_t id) {
        return id == ISEND_COMPLETE || id == IRECV_REQUEST || id == REQUEST_TEST || id == REQUEST_CANCELLED ||
               id == OMP_FORK || (id >= OMP_TASK_CREATE && id <= OMP_TASK_COMPLETE);
    }

    [[gnu::noinline]] void decode_other(uint8_t id, Cursor body) {
        if (id == ATTRIBUTE_LIST) return read_attribute_list(body);
        if (!timed_) throw Damaged();
        int32_t span = nester_.current(), instant = -1;
        switch (id) {
            case SEND: sends_.add(now_, span, span, read_envelope(body)); break;
            case RECV: receives_.add(now_, span, span, read_envelope(body)); break;
            case ISEND: post_send(body); break;
            case ISEND_COMPLETE: complete_send(body.u64()); break;
            case IRECV_REQUEST: post_receive(body.u64()); break;
            case IRECV: complete_receive(body); break;
            case PROBE:
                claim_message(body);
                instant = read_instant(id, body);
                break;
            case MRECV: receive_claimed(claimed_, body); break;
            case IMRECV_REQUEST: post_claimed(body); break;
            case IMRECV: receive_claimed(receives_.requests, body); break;
            case REQUEST_CANCELLED: cancel(body.u64()); break;
            case COLLECTIVE_BEGIN: open_collectives_.push_back(collectives_.add(now_, span)); break;
            case COLLECTIVE_REQUEST: post_collective(body.u64()); break;
            case COLLECTIVE_END:
            case COLLECTIVE_COMPLETE: complete_collective(body, id == COLLECTIVE_END); break;
            case METRIC_VALUES: read_samples(body); break;
            case CONTEXT_ENTER:
            case CONTEXT_LEAVE:
            case CONTEXT_SAMPLE: span = switch_context(id, body); break;
            default: instant = read_instant(id, body);
        }
        attach_pending(span, instant);
    }

    void attach_pending(int32_t span, int32_t instant) {
        if (pending_.empty()) return;
        for (const Attribute& attribute : pending_) attributes_.add(span, instant, attribute);
        pending_.clear();
    }

    uint32_t reference(Type type, Cursor& body) { return uint32_t(local_.global(type, body.u32())); }

    uint64_t value(uint8_t type, Cursor& body) {
        const uint64_t raw = body.value(type);
        return type == TIME ? uint64_t(local_.nanoseconds(raw)) : local_.global(type, raw);
    }

    void read_attribute_list(Cursor body) {
        for (uint32_t left = body.u32(); left > 0; --left) {
            const uint32_t key = reference(ATTRIBUTE, body);
            const uint8_t type = body.u8();
            pending_.push_back({key, type, value(type, body)});
        }
    }

    int32_t read_instant(uint8_t id, Cursor body) {
        for_each_field(body, layouts_[id], [&](size_t position, uint8_t type, Cursor& rest) {
            pending_.push_back({-int64_t(id << 8 | position), type, value(type, rest)});
        });
        return instants_.add(now_, nester_.current(), id);
    }

    Envelope read_envelope(Cursor& body) {
        return {body.u32(), reference(COMM, body), body.u32(), body.u64()};
    }

    void post_send(Cursor body) {
        const Envelope sent = read_envelope(body);
        const uint64_t request = body.u64();
        sends_.requests.post(request, sends_.add(now_, nester_.current(), -1, sent));
    }

    void complete_send(uint64_t request) {
        if (const int32_t row = sends_.requests.take(request); row >= 0)
            sends_.wait_span[row] = nester_.current();
    }

    void post_receive(uint64_t request) {
        receives_.requests.post(request, receives_.add(now_, nester_.current(), -1, {}));
    }

    void complete_receive(Cursor body) {
        const Envelope received = read_envelope(body);
        const int32_t row = receives_.requests.take(body.u64());
        receives_.complete(row >= 0 ? row : receives_.add(now_, -1, -1, {}), now_, nester_.current(),
                           received);
    }

    // MPI_Mprobe takes a message out of matching, so its receive counts as posted there.
    void claim_message(Cursor body) {
        const Envelope found{body.u32(), reference(COMM, body), body.u32()};
        const uint64_t message = body.u64();
        if (message != ~uint64_t(0))
            claimed_.post(message, receives_.add(now_, nester_.current(), -1, found));
    }

    void post_claimed(Cursor body) {
        if (const int32_t row = claimed_.take(body.u64()); row >= 0) receives_.requests.post(body.u64(), row);
    }

    void receive_claimed(Requests& pending, Cursor body) {
        const int32_t row = pending.take(body.u64());
        if (row < 0) return;
        const Envelope found{receives_.peer[row], receives_.communicator[row], uint32_t(receives_.tag[row]),
                             body.u64()};
        receives_.complete(row, now_, nester_.current(), found);
    }

    void cancel(uint64_t request) {
        for (Messages* messages : {&sends_, &receives_}) {
            if (const int32_t row = messages->requests.take(request); row >= 0)
                messages->cancelled[row] = true;
        }
    }

    void post_collective(uint64_t request) {
        collectives_.requests.post(request, collectives_.add(now_, nester_.current()));
    }

    void complete_collective(Cursor body, bool blocking) {
        const uint8_t operation = body.u8();
        const uint32_t communicator = reference(COMM, body), root = body.u32();
        const uint64_t sent = body.u64(), received = body.u64();
        int64_t row = blocking ? -1 : collectives_.requests.take(body.u64());
        if (blocking && !open_collectives_.empty()) {
            row = open_collectives_.back();
            open_collectives_.pop_back();
        }
        if (row < 0) row = collectives_.add(now_, nester_.current());
        collectives_.end[row] = now_;
        collectives_.wait_span[row] = nester_.current();
        collectives_.operation[row] = operation;
        collectives_.communicator[row] = communicator;
        collectives_.root[row] = root;
        collectives_.sent[row] = int64_t(sent);
        collectives_.received[row] = int64_t(received);
    }

    void read_samples(Cursor body) {
        const uint32_t metric = reference(METRIC, body);
        for (uint8_t member = 0, members = body.u8(); member < members; ++member) {
            const uint8_t type = body.u8();
            const uint64_t raw = body.u64();
            const double amount = type == DOUBLE  ? Cursor::bits<double>(raw)
                                  : type == INT64 ? double(int64_t(raw))
                                                  : double(raw);
            samples_.add(now_, nester_.current(), metric, member, amount);
        }
    }

    // Makes the open spans equal the context's call path. An unwind distance of n says that its innermost
    // n - 1 regions were entered since the last event, even where the same ones were open then.
    int32_t switch_context(uint8_t id, Cursor body) {
        load_call_path(reference(CALLING_CONTEXT, body));
        const size_t distance = id == CONTEXT_LEAVE ? 1 : body.u32();
        const size_t older = path_.size() - std::min(path_.size(), distance ? distance - 1 : 0);
        size_t kept = 0;
        while (kept < std::min(older, nester_.depth()) && nester_.key_at(kept) == path_[kept]) ++kept;
        while (nester_.depth() > kept) nester_.pop(now_);
        require(path_.size() - kept <= frames_left_,
                "its calling contexts enter over 8 regions for each byte of the file, which is the limit");
        frames_left_ -= path_.size() - kept;
        for (; kept < path_.size(); ++kept) nester_.enter(now_, path_[kept]);
        sampled_ = true;
        return id == CONTEXT_LEAVE && nester_.depth() ? nester_.pop(now_) : nester_.current();
    }

    void load_call_path(uint32_t context) {
        if (std::exchange(loaded_context_, context) == context) return;
        const uint32_t *begin = contexts_.id.data(), *end = begin + contexts_.id.size();
        for (path_.clear(); context != UNDEFINED;) {
            const uint32_t* found = std::lower_bound(begin, end, context);
            if (found == end || *found != context || path_.size() == MAX_CONTEXT_DEPTH) throw Damaged();
            path_.push_back(contexts_.region(found - begin));
            context = contexts_.parent(found - begin);
        }
        std::reverse(path_.begin(), path_.end());
    }

    LocalDefinitions& local_;
    const Layouts& layouts_;
    const Contexts& contexts_;
    int64_t now_ = 0;
    bool timed_ = false, sampled_ = false;
    std::vector<Attribute> pending_;
    std::vector<size_t> open_collectives_;
    Requests claimed_;
    std::vector<uint32_t> path_;
    uint32_t loaded_context_ = UNDEFINED;
    size_t frames_left_ = 0;

    Nester nester_;
    Messages sends_, receives_;
    Collectives collectives_;
    Samples samples_;
    Instants instants_;
    Attributes attributes_;
};

}  // namespace perfloom::otf2
