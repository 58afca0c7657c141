package bench

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/cmsgate/cmsgate/internal/harness"
	"github.com/cmsgate/cmsgate/internal/testserver"
)

// counter is a receiver that only counts.
type counter struct {
	url   string
	count atomic.Int64
	// arrivals has the time of a call, when someone is waiting for one.
	arrivals chan time.Time
}

func newCounter(tb testing.TB, delay time.Duration) *counter {
	tb.Helper()
	c := &counter{arrivals: make(chan time.Time, 1)}
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
		_, _ = io.Copy(io.Discard, request.Body) // A call cut short is made again.
		time.Sleep(delay)
		c.count.Add(1)
		select {
		case c.arrivals <- time.Now():
		default:
		}
	}))
	tb.Cleanup(server.Close)
	c.url = server.URL
	return c
}

// await returns once so many calls have come.
func (c *counter) await(tb testing.TB, count int64) {
	tb.Helper()
	require.Eventually(tb, func() bool { return c.count.Load() >= count }, 3*time.Minute, 2*time.Millisecond)
}

// rate returns the calls a second over a window.
func (c *counter) rate(window time.Duration) float64 {
	before, started := c.count.Load(), time.Now()
	time.Sleep(window)
	return float64(c.count.Load()-before) / time.Since(started).Seconds()
}

// hookConfig has both sources and one signed webhook destination.
func hookConfig(url string, concurrency int) string {
	return harness.BothSources + fmt.Sprintf("destinations:\n  hook: {type: webhook, url: %q, secret: %q, concurrency: %d}\n", url, harness.AgilitySecret, concurrency)
}

// downConfig is hookConfig with nothing at the destination's address.
func downConfig(tb testing.TB) string {
	tb.Helper()
	return hookConfig("http://"+testserver.FreeAddress(tb), 16)
}
