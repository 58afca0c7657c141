package e2e

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cmsgate/cmsgate/adapters/willo"
	"github.com/cmsgate/cmsgate/dedupe"
	"github.com/cmsgate/cmsgate/event"
	"github.com/cmsgate/cmsgate/gateway"
	"github.com/cmsgate/cmsgate/internal/harness"
	"github.com/cmsgate/cmsgate/internal/sender"
)

const hookRequest = "POST /hooks/blog HTTP/1.1\r\nHost: gateway\r\n"

// besieged is a gateway, and what it had used before the bad input began.
type besieged struct {
	*harness.Gateway
	t               *testing.T
	memory, written int64
}

func besiege(t *testing.T) *besieged {
	t.Helper()
	b := &besieged{Gateway: harness.Start(t, harness.InProcess, harness.BothSources), t: t}
	b.assertAnswers()
	b.memory, b.written = b.peakMemory(), b.dataSize()
	return b
}

// assertAnswers sends a real delivery on a new connection. Like Willo, it gives up after 10 s.
func (b *besieged) assertAnswers() {
	b.t.Helper()
	assert.Equal(b.t, dedupe.Accepted, b.Willo("blog").Deliver(change(event.Ping, 1, time.Now())).Status)
}

func (b *besieged) peakMemory() int64 {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", b.PID()))
	if err != nil {
		b.t.Skip("NOT RUN: a process's memory is read from /proc")
	}
	kib, err := strconv.ParseInt(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)[1]), 10, 64)
	require.NoError(b.t, err)
	return kib << 10
}

func (b *besieged) dataSize() (size int64) {
	files, err := filepath.Glob(filepath.Join(b.Dir, "data", "*"))
	require.NoError(b.t, err)
	for _, file := range files {
		if info, err := os.Stat(file); err == nil {
			size += info.Size()
		}
	}
	return size
}

// assertUnharmed checks that real deliveries are answered, and what the bad input has cost.
func (b *besieged) assertUnharmed(mebibytes int64) {
	b.t.Helper()
	assert.Less(b.t, b.dataSize()-b.written, int64(64<<10), "bytes written to data_dir")
	b.assertAnswers()
	assert.Less(b.t, len(b.Output()), 64<<10, "bytes logged")
	// The race detector multiplies a program's memory.
	if strings.HasSuffix(filepath.Dir(harness.Binary(b.t)), "-race") {
		mebibytes *= 8
	}
	grown := (b.peakMemory() - b.memory) >> 20
	b.t.Logf("peak memory grew by %d MiB", grown)
	assert.Less(b.t, grown, mebibytes, "MiB of memory")
}

// open connects and sends the start of a request.
func (b *besieged) open(text []byte) net.Conn {
	b.t.Helper()
	conn, err := new(net.Dialer).DialContext(b.t.Context(), "tcp", b.Address)
	require.NoError(b.t, err)
	var writing sync.WaitGroup
	b.t.Cleanup(func() {
		conn.Close()
		writing.Wait()
	})
	require.NoError(b.t, conn.SetDeadline(time.Now().Add(time.Minute)))
	// The gateway need not read it all.
	writing.Go(func() { _, _ = conn.Write(text) })
	return conn
}

func (b *besieged) statusOn(conn net.Conn) int {
	b.t.Helper()
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	require.NoError(b.t, err)
	defer response.Body.Close()
	return response.StatusCode
}

func (b *besieged) assertHungUp(conn net.Conn) {
	b.t.Helper()
	_, err := io.Copy(io.Discard, conn)
	assert.NotErrorIs(b.t, err, os.ErrDeadlineExceeded)
}

func bodyOf(promised, sent int) []byte {
	return fmt.Appendf(nil, "%sContent-Length: %d\r\n\r\n%s", hookRequest, promised, strings.Repeat(" ", sent))
}

func tinyHeaders() []byte {
	request := []byte(hookRequest)
	for n := int64(0); len(request) < 8000; n++ {
		request = append(strconv.AppendInt(request, n, 36), ":\n"...)
	}
	return request
}

// These run one after another, since each takes thousands of descriptors.
func TestCrowdsOfConnectionsMakeWayForRealDeliveries(t *testing.T) {
	t.Parallel()
	for _, crowd := range []struct {
		name      string
		count     int
		sends     []byte
		mebibytes int64
	}{
		{"silent", 5000, nil, 64},
		{"idle after one request", 5000, []byte("GET /healthz HTTP/1.1\r\nHost: gateway\r\n\r\n"), 64},
		{"headers that never end", 2000, []byte(hookRequest + strings.Repeat("X-Padding: "+strings.Repeat("x", 1000)+"\r\n", 7)), 64},
		{"thousands of tiny headers", 1200, tinyHeaders(), 400},
		{"bodies that lack a byte", 1200, bodyOf(gateway.MaxBody, gateway.MaxBody-1), 160},
	} {
		t.Run(crowd.name, func(t *testing.T) {
			b := besiege(t)
			first := b.open(crowd.sends)
			for range crowd.count - 1 {
				b.open(crowd.sends)
			}
			b.assertHungUp(first)
			b.assertUnharmed(crowd.mebibytes)
		})
	}
}

func TestALargeDeliveryTakesThePlaceOfAStalledBody(t *testing.T) {
	t.Parallel()
	b := besiege(t)
	for range 100 {
		b.open(bodyOf(gateway.MaxBody, gateway.MaxBody/2))
	}
	b.AwaitLog("did not arrive whole")
	cms := b.Willo("blog")
	body, err := cms.Adapter.Sample(change(event.Published, 1, time.Now()))
	require.NoError(t, err)
	reply, err := cms.Post(t.Context(), append(body, bytes.Repeat([]byte(" "), gateway.MaxBody-len(body))...), "large")
	require.NoError(t, err)
	assert.Equal(t, dedupe.Accepted, reply.Status)
}

func TestSlowClientsAreCutOff(t *testing.T) {
	t.Parallel()
	b := besiege(t)
	headers, body := b.open([]byte(hookRequest+"X-Slow: ")), b.open(bodyOf(5000, 0))
	for _, conn := range []net.Conn{headers, body} {
		go func() {
			for range time.Tick(100 * time.Millisecond) {
				if _, err := conn.Write([]byte("x")); err != nil {
					return
				}
			}
		}()
	}
	b.assertUnharmed(32)
	b.assertHungUp(headers)
	b.assertHungUp(body)
	b.AwaitLog("did not arrive whole and in time")
}

func TestOversizedRequestsAreRefused(t *testing.T) {
	t.Parallel()
	b := besiege(t)
	huge := strings.Repeat("x", 16<<20)
	for request, status := range map[string]int{
		hookRequest + "X-Large: " + huge[:8000] + "\r\n\r\n":                 http.StatusUnauthorized,
		hookRequest + "X-Large: " + huge[:8<<10] + "\r\n\r\n":                http.StatusRequestHeaderFieldsTooLarge,
		hookRequest + "X-Huge: " + huge:                                      http.StatusRequestHeaderFieldsTooLarge,
		hookRequest + strings.Repeat("X: y\r\n", 1<<20):                      http.StatusRequestHeaderFieldsTooLarge,
		"POST /hooks/" + huge:                                                http.StatusRequestHeaderFieldsTooLarge,
		string(bodyOf(1<<30, 0)):                                             http.StatusRequestEntityTooLarge,
		hookRequest + "Transfer-Encoding: chunked\r\n\r\nfffffff\r\n" + huge: http.StatusRequestEntityTooLarge,
	} {
		assert.Equal(t, status, b.statusOn(b.open([]byte(request))), request[:60])
	}
	b.assertUnharmed(16)
}

func TestDeepJSONIsNotParsed(t *testing.T) {
	t.Parallel()
	b := besiege(t)
	deep := []byte(`{"event":"ping","data":` + strings.Repeat("[", 100_000) + strings.Repeat("]", 100_000) + "}")
	forged, err := b.forger().Post(t.Context(), deep, "forged")
	require.NoError(t, err)
	assert.Equal(t, http.StatusUnauthorized, forged.Code)
	b.assertUnharmed(16)

	signed, err := b.Willo("blog").Post(t.Context(), deep, "signed")
	require.NoError(t, err)
	assert.Equal(t, dedupe.Unreadable, signed.Status)
	b.AwaitLog("nested more than")
}

func (b *besieged) forger() *sender.Sender {
	forger := sender.New(b.URL(), "blog", harness.Adapter(b.t, willo.Type, "a-guess"), 32)
	b.t.Cleanup(forger.Close)
	return forger
}

func TestAFloodOfForgedRequestsLeavesNextToNothing(t *testing.T) {
	t.Parallel()
	b := besiege(t)
	forger := b.forger()
	var flood sync.WaitGroup
	for range 32 {
		flood.Go(func() {
			for n := range 200 {
				reply, err := forger.Send(t.Context(), change(event.Removed, n+1, time.Now()))
				if !assert.NoError(t, err) || !assert.Equal(t, http.StatusUnauthorized, reply.Code) {
					return
				}
			}
		})
	}
	b.AwaitLog("refused a request")
	b.assertAnswers()
	flood.Wait()
	b.assertUnharmed(32)
}
