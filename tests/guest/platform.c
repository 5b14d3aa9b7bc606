/* The reference guest's machine, for the computer that runs the tests: a clock that moves only when told to, a disk
 * in a file, and Ethernet frames as lines of text.
 *
 * Usage: guest DISK keep|forget [FAULT]
 * Environment: GUEST_HABITS, and GUEST_RAM, a file that is to be the physical memory that holds Mac OS's records.
 *        GUEST_FULL_SCREEN makes the screen as large as QEMU's, which is slower.
 * In:    "frame HEX"; "keys HEX", a USB report; "mouse X Y BUTTON"; or "run MS": that long at most, and only until the guest has sent something.
 * Out:   "frame HEX", "log TEXT", and "time MS" at the end of each run. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/fault.h"
#include "base/platform.h"
#include "base/text.h"
#include "desk/desktop.h"
#include "desk/keyboard.h"
#include "desk/low_memory.h"
#include "desk/pointer.h"
#include "hfs/hfs.h"
#include "net/net.h"
#include "now/now.h"
#include "records/pages.h"
#include "records/records.h"

enum { LONGEST_NAP_MS = 83, MOST_PASSES_AWAKE = 10000, WIDTH = 400, HEIGHT = 200 };

u8 ethernet_address[6] = {2, 0, 0, 0, 0, 1};
struct screen screen;
static u32 now, nap_ms, disk_sectors;
static u8 *disk;
static bool has_sent;

u32 clock_ms(void) { return now; }
u32 clock_date(void) { return 3100000000u + now / 1000; }
void stay_awake(void) { nap_ms = 0; }
void *memory_take(u32 size) { return malloc(size); }
void power_off(void) { exit(0); }
void reset_machine(void) { exit(0); }
void hang(void) { exit(3); }

bool clock_due(u32 when) {
    s32 left = (s32)(when - now);
    nap_ms = MIN(nap_ms, (u32)MAX(left, 0));
    return left <= 0;
}

void log_line(const char *format, ...) {
    char line[200];
    struct text text = TEXT(line);
    va_list arguments;
    va_start(arguments, format);
    text_add_list(&text, format, arguments);
    va_end(arguments);
    for (char *at = line; *at; at++)
        if (*at < ' ' || *at > '~') *at = '?';
    printf("log %s\n", line);
}

static bool on_disk(u32 sector, u32 count) { return sector <= disk_sectors && count <= disk_sectors - sector; }
bool disk_flush(void) { return true; }

bool disk_read(u32 sector, u32 count, void *to) {
    return !count || (on_disk(sector, count) && memcpy(to, disk + (size_t)sector * SECTOR, count * SECTOR));
}

bool disk_write(u32 sector, u32 count, const void *from) {
    return !count || (on_disk(sector, count) && memcpy(disk + (size_t)sector * SECTOR, from, count * SECTOR));
}

void ethernet_send(const u8 *frame, u32 size) {
    printf("frame ");
    for (u32 i = 0; i < 2 * size; i++) putchar("0123456789abcdef"[frame[i / 2] >> (i % 2 ? 0 : 4) & 15]);
    putchar('\n');
    has_sent = true;
}

static u8 digit(char letter) { return letter <= '9' ? letter - '0' : letter - 'a' + 10; }

/* A block of exactly the frame's size, so that a read past its end is caught. */
static void deliver(const char *hex) {
    u32 size = strlen(hex) / 2;
    u8 *frame = malloc(size);
    for (u32 i = 0; i < size; i++) frame[i] = digit(hex[2 * i]) << 4 | digit(hex[2 * i + 1]);
    net_receive(frame, size);
    free(frame);
}

static void report_keys(const char *hex) {
    u8 report[8];
    for (u32 i = 0; i < sizeof report; i++) report[i] = digit(hex[2 * i]) << 4 | digit(hex[2 * i + 1]);
    keyboard_report(report);
}

/* Creeps to the place. The clock is put forward between the steps, so that they gather no speed, and then back. */
static void report_mouse(const char *numbers) {
    int x, y, pressed;
    u32 true_now = now;
    sscanf(numbers, "%d %d %d", &x, &y, &pressed);
    for (;; now += 1000) {
        int right = x - get16(low_memory + M_TEMP + 2), down = y - get16(low_memory + M_TEMP);
        pointer_report((right > 0) - (right < 0), (down > 0) - (down < 0), pressed);
        if (!right && !down) break;
    }
    now = true_now;
}

static void run(u32 ms) {
    for (u32 end = now + ms, restless = 0;; now += MIN(nap_ms, end - now)) {
        nap_ms = LONGEST_NAP_MS;
        pointer_poll();
        now_poll();
        records_poll();
        desktop_poll();
        records_drawn();
        net_poll();
        hfs_poll();
        restless = nap_ms ? 0 : restless + 1;
        if (restless == MOST_PASSES_AWAKE) abort(); /* on a real machine it would keep a processor busy */
        if (nap_ms && (has_sent || now == end)) break;
    }
    has_sent = false;
    printf("time %u\n", now);
    fflush(stdout);
}

/* Logs the registers that a reader needs: SDR1, and then the segments. */
static void start_records(const char *path) {
    enum { RAM_BYTES = 64 << 20, SDR1 = 0x00e00000 };
    int file = open(path, O_RDWR | O_CREAT | O_TRUNC, 0600);
    if (ftruncate(file, RAM_BYTES)) abort();
    u8 *ram = mmap(NULL, RAM_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    low_memory = ram + LOW_MEMORY_FRAME;
    records_start((uintptr_t)ram, SDR1);
    printf("log registers %x", SDR1);
    for (u32 i = 0; i < 16; i++) printf(" %x", pages_segment_register(i));
    putchar('\n');
}

int main(int count, char **arguments) {
    int file = open(arguments[1], O_RDWR);
    disk_sectors = lseek(file, 0, SEEK_END) / SECTOR;
    int sharing = same(arguments[2], "keep") ? MAP_SHARED : MAP_PRIVATE;
    disk = mmap(NULL, (size_t)disk_sectors * SECTOR, PROT_READ | PROT_WRITE, sharing, file, 0);
    int width = getenv("GUEST_FULL_SCREEN") ? 800 : WIDTH, height = getenv("GUEST_FULL_SCREEN") ? 600 : HEIGHT;
    screen = (struct screen){malloc(4 * width * height), width, height, width};
    low_memory = calloc(1, LOW_MEMORY_BYTES);
    if (count > 3 && !fault_set(arguments[3])) return 2;
    if (getenv("GUEST_HABITS") && !habits_set(getenv("GUEST_HABITS"))) return 2;

    bool was_clean;
    const char *problem = hfs_mount(&was_clean);
    if (problem) {
        log_line("cannot mount the disk: %s", problem);
        return 0;
    }
    now_start("native");
    if (getenv("GUEST_RAM")) start_records(getenv("GUEST_RAM"));
    pointer_start();
    static char line[8192];
    while (fgets(line, sizeof line, stdin))
        if (starts_with(line, "frame "))
            deliver(line + 6);
        else if (starts_with(line, "keys "))
            report_keys(line + 5);
        else if (starts_with(line, "mouse "))
            report_mouse(line + 6);
        else
            run(atoi(line + 4));
}
