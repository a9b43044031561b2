// The start of the plugin's executable. It is static, and carries Python with its libraries down to libc,
// so it asks nothing of Velero's image. It unpacks them once, and then becomes that Python.
//
// plugin.py supplies payload.bin, which is the files end to end, and payload.h, with DIGEST and FILES.

#define _GNU_SOURCE
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "payload.h"

#define START "import sys; del sys.argv[0]; from restow.plugin import main; main()"

__asm__(".pushsection .rodata\npayload: .incbin \"payload.bin\"\n.popsection");
extern const char payload[];

// A size of -1 is a folder, which comes before what it holds.
static const struct { const char *path; long size; } files[] = {FILES};

static char *joined(const char *folder, const char *name) {
    char *path;
    if (asprintf(&path, "%s/%s", folder, name) < 0) err(1, "asprintf");
    return path;
}

static char *home(void) {
    const char *parent = getenv("VELERO_SCRATCH_DIR");
    if (!parent || !*parent) parent = getenv("TMPDIR");
    if (!parent || !*parent) parent = "/tmp";
    char name[64];
    snprintf(name, sizeof name, "restow-plugin-%u-" DIGEST, geteuid());
    return joined(parent, name);
}

// Its name is known in advance and its code is run, so it must be ours. The group may have rights:
// a pod's fsGroup adds those.
static int open_private(const char *path) {
    struct stat found;
    if (mkdir(path, 0700) && lstat(path, &found)) errx(1, "cannot make %s; see VELERO_SCRATCH_DIR", path);
    int folder = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (folder < 0 || fstat(folder, &found)) err(1, "cannot open %s", path);
    if (found.st_uid != geteuid() || found.st_mode & S_IWOTH) errx(1, "%s is not private; remove it", path);
    return folder;
}

static void write_file(int folder, const char *path, const char *data, long size) {
    int file = openat(folder, path, O_WRONLY | O_CREAT | O_TRUNC, 0700);
    if (file < 0) err(1, "cannot unpack %s", path);
    for (long written; size; data += written, size -= written)
        if ((written = write(file, data, size)) < 0) err(1, "cannot unpack %s", path);
    if (close(file)) err(1, "cannot unpack %s", path);
}

// Going by each file's size mends what a killed start or a cleaner of /tmp has left.
static void unpack(int folder) {
    const char *data = payload;
    for (size_t i = 0; i < sizeof files / sizeof *files; i++) {
        struct stat found;
        int missing = fstatat(folder, files[i].path, &found, 0);
        if (files[i].size < 0) {
            if (missing && mkdirat(folder, files[i].path, 0700)) err(1, "cannot unpack %s", files[i].path);
            continue;
        }
        if (missing || found.st_size != files[i].size) write_file(folder, files[i].path, data, files[i].size);
        data += files[i].size;
    }
}

int main(int count, char **given) {
    char *root = home();
    int folder = open_private(root);
    if (flock(folder, LOCK_EX)) err(1, "cannot lock %s", root); // Until the exec.
    unpack(folder);

    char *fixed[] = {
        joined(root, "lib/ld.so"), "--library-path", joined(root, "lib"),
        joined(root, "bin/python"), "-I", "-S", "-B", "-X", "utf8", "-c", START,
    };
    char **arguments = calloc(1, sizeof fixed + (count + 1) * sizeof *given);
    if (!arguments) err(1, "calloc");
    memcpy(mempcpy(arguments, fixed, sizeof fixed), given, count * sizeof *given);
    execv(arguments[0], arguments);
    err(1, "cannot run %s", arguments[0]);
}
