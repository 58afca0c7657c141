package bench

import (
	"bufio"
	"bytes"
	"crypto/rand"
	"fmt"
	"io"
	mathrand "math/rand/v2"
	"net"
	"net/http"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/cmsgate/cmsgate/adapters"
	"github.com/cmsgate/cmsgate/event"
	"github.com/cmsgate/cmsgate/internal/harness"
)

const (
	// A run ends after runTime or runRequests, whichever comes first.
	runTime     = 5 * time.Second
	runRequests = 200_000
	// itemRange is wide, so that a random item is nearly always a new one.
	itemRange = 1_000_000_000
)

var (
	cmss       = harness.Adapters()
	bothCMSs   = []string{"blog", "site"}
	randomItem = func() int { return 1 + mathrand.IntN(itemRange) }
)

var lastItem = itemRange

// nextItem counts up, as both CMSs do for new items.
func nextItem() int {
	lastItem++
	return lastItem
}

// publish makes up a signed publish with a random delivery id.
func publish(tb testing.TB, source string, item int, at time.Time) adapters.Request {
	tb.Helper()
	body, err := cmss[source].Sample(adapters.Sample{Type: event.Published, Item: event.Item{ID: strconv.Itoa(item)}, Time: at})
	require.NoError(tb, err)
	request, err := cmss[source].Sign(body, rand.Text(), at)
	require.NoError(tb, err)
	request.Time = at
	return request
}

// requests prepares HTTP requests before the clock starts, for the sources in turn.
func requests(tb testing.TB, count int, sources []string, item func() int) [][]byte {
	tb.Helper()
	all := make([][]byte, count)
	for n := range all {
		source := sources[n%len(sources)]
		all[n] = wire(tb, source, publish(tb, source, item(), time.Now()))
	}
	return all
}

func wire(tb testing.TB, source string, request adapters.Request) []byte {
	tb.Helper()
	var text bytes.Buffer
	fmt.Fprintf(&text, "POST /hooks/%s HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n", source, len(request.Body))
	require.NoError(tb, request.Header.Write(&text))
	text.WriteString("\r\n")
	text.Write(request.Body)
	return text.Bytes()
}

// run is what a load came to.
type run struct {
	started   time.Time
	took      time.Duration
	accepted  int64
	latencies []time.Duration
}

func (r run) rate() float64 { return float64(len(r.latencies)) / r.took.Seconds() }

func (r run) percentile(p int) time.Duration { return r.latencies[len(r.latencies)*p/100] }

// connection is a kept-alive HTTP connection.
type connection struct {
	net.Conn
	reader *bufio.Reader
	body   bytes.Buffer
}

func dial(tb testing.TB, address string) *connection {
	tb.Helper()
	conn, err := new(net.Dialer).DialContext(tb.Context(), "tcp", address)
	require.NoError(tb, err)
	tb.Cleanup(func() { _ = conn.Close() })
	return &connection{Conn: conn, reader: bufio.NewReader(conn)}
}

// post sends a request, and reports whether it was accepted. Anything but a 200 is an error.
func (c *connection) post(request []byte) (bool, error) {
	if _, err := c.Write(request); err != nil {
		return false, err
	}
	response, err := http.ReadResponse(c.reader, nil)
	if err != nil {
		return false, err
	}
	defer response.Body.Close()
	c.body.Reset()
	if _, err := io.Copy(&c.body, response.Body); err != nil || response.StatusCode != http.StatusOK {
		return false, fmt.Errorf("%s %s: %w", response.Status, c.body.Bytes(), err)
	}
	return bytes.Contains(c.body.Bytes(), []byte(`"accepted"`)), nil
}

// load sends requests over some connections, each as soon as the last is answered.
func load(tb testing.TB, address string, connections int, all [][]byte) run {
	tb.Helper()
	var next, accepted atomic.Int64
	var senders errgroup.Group
	latencies := make([][]time.Duration, connections)
	conns := make([]*connection, connections)
	for n := range conns {
		conns[n] = dial(tb, address)
	}
	started := time.Now()
	for n, conn := range conns {
		senders.Go(func() error {
			for sent := time.Now(); sent.Sub(started) < runTime; sent = time.Now() {
				place := int(next.Add(1)) - 1
				if place >= len(all) {
					break
				}
				wasAccepted, err := conn.post(all[place])
				if err != nil {
					return err
				}
				latencies[n] = append(latencies[n], time.Since(sent))
				if wasAccepted {
					accepted.Add(1)
				}
			}
			return nil
		})
	}
	require.NoError(tb, senders.Wait())
	result := run{started: started, took: time.Since(started), accepted: accepted.Load(), latencies: slices.Concat(latencies...)}
	slices.Sort(result.latencies)
	require.Greater(tb, float64(result.accepted), 0.99*float64(len(result.latencies)), "duplicate and stale deliveries are cheaper, and must not count")
	return result
}

// standardLoad is the load of most comparisons: both CMSs in turn, and each event on a new item.
func standardLoad(tb testing.TB, address string, connections int, item func() int) run {
	tb.Helper()
	return load(tb, address, connections, requests(tb, min(runRequests, connections*40_000), bothCMSs, item))
}
