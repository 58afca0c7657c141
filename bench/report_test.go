package bench

import (
	"cmp"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// rounds is how often each comparison is made, interleaved; the median counts.
const rounds = 3

func median[T cmp.Ordered](values []T) T {
	return slices.Sorted(slices.Values(values))[len(values)/2]
}

// figures collects each round's value of several named figures.
type figures map[string][]float64

func (f figures) add(name string, value float64) { f[name] = append(f[name], value) }

func (f figures) of(name string) float64 { return median(f[name]) }

func milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

// A missed target is printed, and fails nothing: speed depends on the machine.

func show(what string, value float64, unit string) {
	fmt.Printf("  %-66s %10s %s\n", what, round(value), unit)
}

func atLeast(what string, value float64, unit string, target float64) {
	show(what, value, unit+verdict("at least", target, value >= target))
}

func atMost(what string, value float64, unit string, target float64) {
	show(what, value, unit+verdict("at most", target, value <= target))
}

func verdict(bound string, target float64, met bool) string {
	if met {
		return fmt.Sprintf("  (%s %v: met)", bound, target)
	}
	return fmt.Sprintf("  (%s %v: MISSED)", bound, target)
}

func round(value float64) string {
	if value >= 100 {
		return strconv.FormatFloat(value, 'f', 0, 64)
	}
	return strconv.FormatFloat(value, 'f', 2, 64)
}

// scoped runs part of a benchmark, and ends its processes and removes its files before the next.
func scoped(b *testing.B, part func(testing.TB)) {
	b.Helper()
	scope := &scope{B: b}
	defer scope.close()
	part(scope)
}

type scope struct {
	*testing.B
	cleanups []func()
}

func (s *scope) Cleanup(cleanup func()) { s.cleanups = append(s.cleanups, cleanup) }

func (s *scope) TempDir() string {
	dir := s.B.TempDir()
	s.Cleanup(func() { require.NoError(s, os.RemoveAll(dir)) })
	return dir
}

func (s *scope) close() {
	for _, cleanup := range slices.Backward(s.cleanups) {
		cleanup()
	}
}

// memory returns a line of /proc/PID/status in MiB: such as VmRSS now, or VmHWM at its peak.
func memory(tb testing.TB, pid int, line string) float64 {
	tb.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	require.NoError(tb, err)
	kibibytes, err := strconv.ParseFloat(string(regexp.MustCompile(line + `:\s*(\d+)`).FindSubmatch(status)[1]), 64)
	require.NoError(tb, err)
	return kibibytes / 1024
}

// cpuTime returns how long a process has run, in user and system mode.
func cpuTime(tb testing.TB, pid int) time.Duration {
	tb.Helper()
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	require.NoError(tb, err)
	var user, system time.Duration
	_, err = fmt.Sscan(strings.Join(strings.Fields(string(stat))[13:15], " "), &user, &system)
	require.NoError(tb, err)
	const tick = 10 * time.Millisecond
	return (user + system) * tick
}
