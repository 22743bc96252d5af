#include "worker.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>
#include <cstdlib>
#include <mutex>
#include <utility>

extern char** environ;

namespace standin {
namespace {

// A message is a count of fields, then each field's length and bytes. Numbers have 64 bits.
class Link {
 public:
  bool send(const std::vector<std::string_view>& fields) {
    if (owner_ != getpid()) start();
    bool sound = send_number(fields.size());
    for (std::string_view field : fields)
      sound = sound && send_number(field.size()) && send_bytes(field);
    return sound;
  }

  bool receive(std::vector<std::string>& fields) {
    uint64_t count = 0;
    if (!receive_bytes(&count, sizeof count)) return false;
    fields.resize(count);
    for (std::string& field : fields) {
      if (!receive_bytes(&count, sizeof count)) return false;
      field.resize(count);
      if (!receive_bytes(field.data(), count)) return false;
    }
    return true;
  }

 private:
  // The shell leaves the worker in the background, so the client's own wait() never sees it.
  // A forked client gets a new worker.
  void start() {
    if (socket_ >= 0) close(socket_);
    socket_ = -1;
    owner_ = getpid();
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends) != 0) return;
    for (int end : ends) fcntl(end, F_SETFD, FD_CLOEXEC);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    const char* arguments[] = {"sh", "-c", "eval \"$OPWRIGHT_ANE_WORKER\" &", nullptr};
    pid_t shell = 0;
    if (posix_spawn(&shell, "/bin/sh", &actions, nullptr, const_cast<char**>(arguments), environ) ==
        0) {
      while (waitpid(shell, nullptr, 0) < 0 && errno == EINTR) {
      }
    }
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    socket_ = ends[0];
  }

  template <class Move>
  static bool move_all(size_t size, Move move_from) {
    for (size_t done = 0; done < size;) {
      const ssize_t moved = move_from(done);
      if (moved > 0) {
        done += moved;
      } else if (moved == 0 || errno != EINTR) {
        return false;
      }
    }
    return true;
  }

  bool send_number(uint64_t number) {
    return send_bytes({reinterpret_cast<const char*>(&number), sizeof number});
  }

  bool send_bytes(std::string_view bytes) {
    return move_all(bytes.size(), [&](size_t at) {
      return ::send(socket_, bytes.data() + at, bytes.size() - at, MSG_NOSIGNAL);
    });
  }

  bool receive_bytes(void* to, size_t size) {
    return move_all(
        size, [&](size_t at) { return read(socket_, static_cast<char*>(to) + at, size - at); });
  }

  int socket_ = -1;
  pid_t owner_ = 0;
};

std::mutex link_mutex;
Link the_link;

}  // namespace

Reply ask_worker(const std::vector<std::string_view>& fields) {
  const std::scoped_lock lock(link_mutex);
  std::vector<std::string> answer;
  // An exchange that an exception cut short leaves the stream out of step for good.
  static bool in_step = true;
  in_step = std::exchange(in_step, false) && the_link.send(fields) && the_link.receive(answer);
  if (!in_step) return {"the simulator has lost its worker", {}};
  return {answer.at(0), {answer.begin() + 1, answer.end()}};
}

}  // namespace standin
