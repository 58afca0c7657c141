package indextest

import (
	"context"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/cmsgate/cmsgate/destinations"
)

func splitsRequests(s *subject) {
	s.proxy.on(func(r *http.Request) bool { return r.ContentLength > 5000 }, answer(http.StatusRequestEntityTooLarge, "too large"))
	text := strings.Repeat("word ", 600)
	s.apply(statuses{done, done, refused, done}, Upsert(1, text), Upsert(2, text), Upsert(3, text+text), Upsert(4, text))
	s.holds(1, 2, 4)
}

func failsOnWholeFaults(s *subject) {
	s.applyAll(Upsert(1, "one"))
	for _, status := range []int{301, 400, 401, 403, 404, 410, 422, 429, 503} {
		s.proxy.on(always, answer(status, "trouble"))
		s.apply(all(failed, 2), Removal(1), Upsert(2, "two"))
		_, err := s.index.Keys(s.Context(), "blog")
		assert.Error(s, err, "a failed listing is not an empty one")
		_, err = s.index.Lookup(s.Context(), Key(1))
		assert.Error(s, err, "a failed look-up is not an absent document")

		var writes atomic.Int32
		s.proxy.on(s.IsWrite, counted(&writes, answer(status, "trouble")))
		outcomes := s.apply(all(failed, 2), Upsert(2, "two"), Upsert(3, "three"))
		assert.EqualValues(s, 1, writes.Load(), "HTTP %d is neither retried nor bisected", status)
		if status == http.StatusTooManyRequests {
			assert.Equal(s, 7*time.Second, outcomes[1].RetryAfter)
		}
	}
	s.proxy.heal()
	s.holds(1)
}

func failsOnWrongKey(s *subject) {
	if s.WrongKeys == "" {
		s.proxy.on(always, answer(http.StatusUnauthorized, "Unauthorized"))
	} else {
		s.configure(s.WrongKeys)
	}
	for _, outcome := range s.apply(all(failed, 2), Removal(1), Upsert(2, "two")) {
		assert.Regexp(s, "HTTP 40[13]", outcome.Detail)
	}
}

func failsWhenUnreachable(s *subject) {
	ended, cancel := context.WithCancel(s.Context())
	cancel()
	assert.Equal(s, all(failed, 2), Statuses(s.index.Apply(ended, []destinations.Change{Removal(1), Upsert(2, "two")})))

	s.proxy.Close()
	s.apply(all(failed, 2), Removal(1), Upsert(2, "two"))
}

func doubtsUnconfirmedWrites(s *subject) {
	s.applyAll(Upsert(1, "one"))
	for _, f := range []fault{loseAnswer, answer(504, "timeout"), answer(200, "<html>Sign in</html>"), answer(200, "{}")} {
		s.proxy.on(func(r *http.Request) bool { return r.Method != http.MethodGet }, f)
		s.apply(all(doubtful, 2), Removal(1), Upsert(2, "two"))
	}
}

func doubtsUnconfirmedTasks(s *subject) {
	s.applyAll(Upsert(1, "one"))
	for _, status := range []int{403, 404, 429, 503} {
		s.proxy.on(s.IsPoll, answer(status, "trouble"))
		s.apply(all(doubtful, 2), Removal(1), Upsert(2, "two"))
	}

	var polls atomic.Int32
	s.proxy.on(func(r *http.Request) bool { return s.IsPoll(r) && polls.Add(1) == 1 }, answer(503, "once"))
	s.applyAll(Upsert(3, "three"))

	ctx, timeOut := context.WithCancel(s.Context())
	defer timeOut()
	s.proxy.on(s.IsPoll, func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		timeOut()
		http.Error(w, `{"status":"processing"}`, http.StatusOK)
	})
	assert.Equal(s, all(doubtful, 1), Statuses(s.index.Apply(ctx, []destinations.Change{Upsert(4, "four")})))
}

func removesFirst(s *subject) {
	s.applyAll(Upsert(1, "one"))
	// The attempt's time runs out during the write.
	ctx, timeOut := context.WithCancel(s.Context())
	defer timeOut()
	s.proxy.on(func(r *http.Request) bool { return s.IsWrite(r) && r.ContentLength > 1000 },
		func(http.ResponseWriter, *http.Request, http.Handler) { timeOut() })
	outcomes := s.index.Apply(ctx, []destinations.Change{Upsert(2, strings.Repeat("word ", 300)), Removal(1)})
	assert.Equal(s, statuses{doubtful, done}, Statuses(outcomes))
	s.holds()
}
