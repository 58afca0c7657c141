package operate

import (
	"sync"
	"time"

	"github.com/cmsgate/cmsgate/queue"
	"github.com/cmsgate/cmsgate/store"
)

const (
	// countLimit is how many rows a request counts itself.
	countLimit = 3000
	// A full count is taken again after surveyFresh, and not shown after surveyStale.
	surveyFresh = 5 * time.Second
	surveyStale = 2 * time.Minute
)

// Work is what a destination has left to do.
type Work struct {
	Backlog     int64   `json:"backlog"`
	LagSeconds  float64 `json:"lag_seconds"  doc:"The age of the oldest waiting job."`
	DeadLetters int64   `json:"dead_letters"`
	AtLeast     bool    `json:"at_least"     doc:"The figures are lower bounds: a large backlog is still being counted."`

	lastError string
}

// Lag is LagSeconds as a duration.
func (w Work) Lag() time.Duration { return time.Duration(w.LagSeconds * float64(time.Second)) }

// work measures some destinations as one, known by a name.
func (s *Service) work(q store.Querier, name string, of ...queue.Stored) (Work, error) {
	ids := make([]int64, len(of))
	for n, d := range of {
		ids[n] = d.ID
	}
	backlog, err := queue.BacklogOf(q, countLimit, ids...)
	backlog = s.survey.improve(surveyRequest{name, ids}, backlog)
	work := Work{Backlog: backlog.Jobs, DeadLetters: backlog.DeadLetters, AtLeast: backlog.Partial, lastError: backlog.Error}
	if backlog.Oldest != 0 {
		work.LagSeconds = max(0, time.Since(store.TimeFrom(backlog.Oldest))).Round(time.Millisecond).Seconds()
	}
	return work, err
}

// survey keeps the full counts of large backlogs. They are taken in the
// background, and only while someone asks.
type survey struct {
	wanted chan surveyRequest
	mu     sync.Mutex
	taken  map[string]surveyed
}

type surveyRequest struct {
	name string
	ids  []int64
}

type surveyed struct {
	queue.Backlog
	at time.Time
}

func (s *survey) last(name string) surveyed {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.taken[name]
}

// improve replaces a partial count by a recent full one.
func (s *survey) improve(request surveyRequest, quick queue.Backlog) queue.Backlog {
	if !quick.Partial {
		return quick
	}
	full := s.last(request.name)
	if time.Since(full.at) > surveyFresh {
		select {
		case s.wanted <- request:
		default:
		}
	}
	if time.Since(full.at) > surveyStale {
		return quick
	}
	return full.Backlog
}

func (s *survey) take(q store.Querier, request surveyRequest) error {
	if time.Since(s.last(request.name).at) <= surveyFresh {
		return nil
	}
	backlog, err := queue.BacklogOf(q, queue.NoLimit, request.ids...)
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.taken[request.name] = surveyed{backlog, time.Now()}
	return nil
}
