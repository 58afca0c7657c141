package operate

import (
	"cmp"
	"context"
	"slices"

	"github.com/cmsgate/cmsgate/queue"
	"github.com/cmsgate/cmsgate/store"
)

// Selection names some destinations, or all, subscriptions included.
type Selection struct {
	Destinations []string `json:"destinations,omitempty" maxItems:"1000"`
	All          bool     `json:"all,omitempty"`
}

// Switched is the state that some destinations now have.
type Switched struct {
	Destinations []string    `json:"destinations"`
	State        queue.State `json:"state" enum:"active,paused"`
}

// Pause stops calls to destinations, across restarts too. Their jobs are still queued.
func (s *Service) Pause(ctx context.Context, selection Selection) (Switched, error) {
	return s.setState(ctx, selection, queue.Paused)
}

// Resume ends a pause or a 410, and makes failed jobs due at once.
func (s *Service) Resume(ctx context.Context, selection Selection) (Switched, error) {
	return s.setState(ctx, selection, queue.Active)
}

func (s *Service) setState(ctx context.Context, selection Selection, state queue.State) (Switched, error) {
	switched, names := Switched{Destinations: []string{}, State: state}, selection.Destinations
	if selection.All == (len(names) > 0) {
		return switched, invalid("name some destinations, or ask for all with --all (in the API, \"all\": true)")
	}
	lines, err := s.lines(s.parts.DB.Reader(ctx), names...)
	if err != nil {
		return switched, err
	}
	for some := range slices.Chunk(lines, step) {
		if err := s.parts.DB.Write(ctx, func(tx *store.Tx) (err error) {
			for _, line := range some {
				err = cmp.Or(err, s.parts.Queue.SetState(tx, line, state))
			}
			return err
		}); err != nil {
			return switched, err
		}
		for _, line := range some {
			s.parts.Log.Info("the operator switched a destination", "destination", line.Name, "state", state)
			switched.Destinations = append(switched.Destinations, line.Name)
		}
	}
	return switched, nil
}
