package admin

import (
	"context"
	"encoding/json"
	"net/http"
	"reflect"
	"sync"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/cmsgate/cmsgate/operate"
)

const (
	jsonType  = "application/json"
	linesType = "application/x-ndjson"
	// progressEvery spaces out a task's progress lines.
	progressEvery = time.Second
)

type body[T any] struct{ Body T }

func operation(method, path, summary string) huma.Operation {
	return huma.Operation{Method: method, Path: Prefix + path, Summary: summary, OperationID: huma.GenerateOperationID(method, path, struct{}{})}
}

// Get adds a route below Prefix that reads. In's fields are tagged `query` or `path`.
func Get[In, Out any](s *Server, path, summary string, read func(context.Context, In) (Out, error)) {
	huma.Register(s.api, operation(http.MethodGet, path, summary), func(ctx context.Context, in *In) (*body[Out], error) {
		// Reads are bounded, and the driver spends a goroutine on each row of one that can be cancelled.
		out, err := read(context.WithoutCancel(ctx), *in)
		if err != nil {
			return nil, s.explain(path, err)
		}
		return &body[Out]{out}, nil
	})
}

// Post adds a route below Prefix that acts. In is its JSON body, whose fields are required unless `omitempty`.
func Post[In, Out any](s *Server, path, summary string, act func(context.Context, In) (Out, error)) {
	Task(s, path, summary, func(ctx context.Context, in In, _ operate.Progress) (Out, error) { return act(ctx, in) })
}

// line is one line of a reply in linesType. The last has a result or an error.
type line[Out any] struct {
	Progress string `json:"progress,omitempty"`
	Result   *Out   `json:"result,omitempty"`
	Error    string `json:"error,omitempty"`
}

// Task is Post for work that can take long. A client that accepts linesType is told its progress.
func Task[In, Out any](s *Server, path, summary string, act func(context.Context, In, operate.Progress) (Out, error)) {
	op := operation(http.MethodPost, path, summary)
	result := s.api.OpenAPI().Components.Schemas.Schema(reflect.TypeFor[Out](), true, op.OperationID+"Result")
	text := &huma.Schema{Type: huma.TypeString}
	op.Responses = map[string]*huma.Response{"200": {Description: "OK", Content: map[string]*huma.MediaType{
		jsonType:  {Schema: result},
		linesType: {Schema: &huma.Schema{Type: huma.TypeObject, Properties: map[string]*huma.Schema{"progress": text, "result": result, "error": text}}},
	}}}
	huma.Register(s.api, op, func(_ context.Context, in *body[In]) (*huma.StreamResponse, error) {
		return &huma.StreamResponse{Body: func(c huma.Context) {
			r, w := humago.Unwrap(c)
			reply := &taskReply[Out]{w: w, lines: r.Header.Get("Accept") == linesType}
			// The listener's limits are for clients that dawdle, not for work that takes its time.
			control := http.NewResponseController(w)
			_, _ = control.SetReadDeadline(time.Time{}), control.SetWriteDeadline(time.Time{})
			if out, err := act(r.Context(), in.Body, reply.progress); err != nil {
				reply.fail(s.explain(path, err))
			} else {
				reply.succeed(&out)
			}
		}}, nil
	})
}

// taskReply ignores the errors of its writes, which fail only if the client has gone.
type taskReply[Out any] struct {
	w     http.ResponseWriter
	lines bool

	mu       sync.Mutex
	lastLine time.Time
}

func (t *taskReply[Out]) progress(text string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.lines && time.Since(t.lastLine) >= progressEvery {
		t.lastLine = time.Now()
		t.writeLine(line[Out]{Progress: text})
	}
}

func (t *taskReply[Out]) writeLine(l line[Out]) {
	t.w.Header().Set("Content-Type", linesType)
	_ = json.NewEncoder(t.w).Encode(l)
	_ = http.NewResponseController(t.w).Flush()
}

func (t *taskReply[Out]) succeed(out *Out) {
	if t.lines {
		t.writeLine(line[Out]{Result: out})
		return
	}
	t.w.Header().Set("Content-Type", jsonType)
	_ = json.NewEncoder(t.w).Encode(out)
}

func (t *taskReply[Out]) fail(failure *Error) {
	if t.lastLine.IsZero() {
		failure.write(t.w)
	} else {
		t.writeLine(line[Out]{Error: failure.Message})
	}
}
