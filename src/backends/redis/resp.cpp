#include "backends/redis/resp.h"

#include <hiredis/hiredis.h>

#include <new>
#include <utility>

#include "core/error.h"
#include "net/stream.h"

namespace dlock::redis {
namespace {

constexpr int max_depth = 6;

void expect(bool as_expected) {
  if (!as_expected) {
    throw NoAnswer("the server sent a reply of an unexpected form");
  }
}

int depth_of(const redisReadTask* task) {
  int depth = 0;
  for (; task->parent != nullptr; task = task->parent) {
    ++depth;
  }
  return depth;
}

}  // namespace

std::string format_command(const Command& command) {
  std::vector<const char*> words;
  std::vector<std::size_t> sizes;
  words.reserve(command.size());
  sizes.reserve(command.size());
  for (const auto& word : command) {
    words.push_back(word.data());
    sizes.push_back(word.size());
  }
  // Unlike its sibling, this one does without printf.
  sds formatted = nullptr;
  const auto size = redisFormatSdsCommandArgv(&formatted, static_cast<int>(words.size()),
                                              words.data(), sizes.data());
  if (size < 0) {
    throw std::bad_alloc();
  }
  const std::unique_ptr<char, void (*)(sds)> owned(formatted, redisFreeSdsCommand);
  return {formatted, static_cast<std::size_t>(size)};
}

std::int64_t Reply::integer() const {
  expect(kind == Kind::integer);
  return number;
}

const std::string& Reply::text() const {
  expect(kind == Kind::string);
  return bytes;
}

const std::vector<Reply>& Reply::array() const {
  expect(kind == Kind::array);
  return elements;
}

const Reply& Reply::at(std::size_t index) const {
  expect(index < array().size());
  return elements[index];
}

/// Builds a reply as its parts arrive. hiredis's own builder would allocate whatever size of array
/// a server announces.
struct ReplyParser::Builder {
  // A reply is in the reader's buffer before it is copied, and vectors grow by doubling.
  static constexpr std::size_t budget = net::max_reply_bytes / 2;

  Reply root;
  std::size_t spent = 0;
  redisReplyObjectFunctions functions{};

  Builder() {
    using Kind = Reply::Kind;
    functions.createString = [](const redisReadTask* task, char* text, std::size_t size) {
      const auto kind = task->type == REDIS_REPLY_ERROR ? Kind::error : Kind::string;
      return add(task, {.kind = kind, .bytes = {text, size}});
    };
    // The type of the size differs between versions of hiredis.
    functions.createArray = [](const redisReadTask* task, auto /*size*/) {
      return add(task, {.kind = Kind::array});
    };
    functions.createInteger = [](const redisReadTask* task, long long number) {
      return add(task, {.kind = Kind::integer, .number = number});
    };
    functions.createNil = [](const redisReadTask* task) { return add(task, {}); };
    functions.freeObject = [](void* /*owned_by_root*/) {};
  }

  /// Null makes the reader fail.
  static void* add(const redisReadTask* task, Reply part) {
    auto& self = *static_cast<Builder*>(task->privdata);
    self.spent += sizeof part;
    if (self.spent > budget || depth_of(task) > max_depth) {
      return nullptr;
    }
    if (task->parent == nullptr) {
      return &(self.root = std::move(part));
    }
    return &static_cast<Reply*>(task->parent->obj)->elements.emplace_back(std::move(part));
  }
};

ReplyParser::ReplyParser()
    : builder_(std::make_shared<Builder>()),
      reader_(redisReaderCreateWithFunctions(&builder_->functions), redisReaderFree) {
  if (!reader_) {
    throw std::bad_alloc();
  }
  reader_->privdata = builder_.get();
}

std::vector<Reply> ReplyParser::feed(std::string_view bytes) {
  std::vector<Reply> replies;
  builder_->spent += bytes.size();
  int status = redisReaderFeed(reader_.get(), bytes.data(), bytes.size());
  while (status == REDIS_OK && builder_->spent <= Builder::budget) {
    void* complete = nullptr;
    status = redisReaderGetReply(reader_.get(), &complete);
    if (status == REDIS_OK) {
      if (complete == nullptr) {
        return replies;
      }
      replies.push_back(std::exchange(builder_->root, {}));
      builder_->spent = 0;
    }
  }
  throw NoAnswer(builder_->spent > Builder::budget ? "the reply is too long"
                                                   : "the server does not speak Redis's protocol");
}

}  // namespace dlock::redis
