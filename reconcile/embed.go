package reconcile

import (
	"encoding/json"
	"strings"

	"github.com/cmsgate/cmsgate/adapters"
	"github.com/cmsgate/cmsgate/event"
	"github.com/cmsgate/cmsgate/store"
)

// The bounds on what one item embeds.
const (
	// maxDepth reaches from a page through a component and its list to what a member links to.
	maxDepth = 3
	// maxMembers is how many of a whole collection are embedded.
	maxMembers      = 50
	maxEmbedded     = 500
	maxEmbeddedSize = 1 << 20
)

func (s *site) saveEmbeds(tx *store.Tx, r *row, embeds []adapters.Embed) error {
	if err := tx.Exec(`DELETE FROM embeds WHERE parent = ?`, r.item.Key); err != nil {
		return err
	}
	var children []string
	for _, embed := range embeds {
		if embed.Collection != "" {
			children = append(children, s.listName(r, embed.Collection))
		}
		for _, id := range embed.IDs {
			children = append(children, s.neighbour(r, event.KindContent, id).Key)
		}
	}
	for _, child := range children {
		if err := tx.Exec(`INSERT INTO embeds (child, parent) VALUES (?, ?) ON CONFLICT DO NOTHING`, child, r.item.Key); err != nil {
			return err
		}
	}
	return nil
}

// dirtyParents marks the items that embed a changed one, or that a changed page shows.
func (s *site) dirtyParents(tx *store.Tx) error {
	changed, err := store.All(tx, store.Value[string],
		`UPDATE readings SET dirty = dirty & 1 WHERE source = ? AND dirty != 0 AND dirty & 2 RETURNING key`, s.source.Name)
	if len(changed) == 0 {
		return err
	}
	keys, err := json.Marshal(changed)
	if err != nil {
		return err
	}
	// A name is an item's key or its list's, so a list is followed once however many of its members changed.
	return tx.Exec(`
		WITH RECURSIVE above (name, depth) AS (
			SELECT value, 0 FROM json_each(?1)
			UNION SELECT list, depth FROM above JOIN readings ON key = name
			UNION SELECT parent, depth + 1 FROM above JOIN embeds ON child = name WHERE depth < ?2
		)
		UPDATE readings SET dirty = dirty | 1 WHERE live AND key IN (
			SELECT name FROM above WHERE depth > 0
			UNION ALL SELECT places.key FROM json_each(?1) CROSS JOIN places ON page = value AND page != ''
		)`, string(keys), maxDepth)
}

// request returns the row of an item that another needs. One that nothing has
// named yet is read for its content alone: it may have had no webhook of its own.
func (s *site) request(tx *store.Tx, neededBy *row, kind event.Kind, id string) (*row, error) {
	item := s.neighbour(neededBy, kind, id)
	r, err := rowOf(tx, neededBy.site, &item)
	if err != nil || r.readAt != 0 || r.readDue != 0 || r.sequence != 0 {
		return r, err
	}
	s.readNow(r)
	return r, s.save(tx, r)
}

func (s *site) requestEmbeds(tx *store.Tx, r *row, embeds []adapters.Embed) error {
	for _, embed := range embeds {
		for _, id := range embed.IDs[:min(len(embed.IDs), maxEmbedded)] {
			if _, err := s.request(tx, r, event.KindContent, id); err != nil {
				return err
			}
		}
	}
	return nil
}

// child is an embedded item, and what takes the place of a link to it in its parent's fields.
type child struct {
	ID     string          `json:"id"`
	URL    string          `json:"url,omitempty"`
	Fields json.RawMessage `json:"fields,omitempty"`

	key string
	own []byte
}

func (c *child) columns() []any { return []any{&c.key, &c.ID, &c.URL, &c.own} }

const selectChildren = `SELECT key, item_id, url, own FROM readings JOIN contents USING (key) WHERE live AND NOT concealed `

// expansion gathers what one item embeds.
type expansion struct {
	*site
	q    store.Querier
	root *row
	seen map[string]bool
	text []string
	// visits and size count what has been loaded.
	visits, size int
}

// expand returns the text that an item embeds and, if they link to any item, its fields with those filled in.
func (s *site) expand(q store.Querier, r *row, content own) (string, json.RawMessage, error) {
	x := &expansion{site: s, q: q, root: r, seen: map[string]bool{r.item.Key: true}}
	linked := map[string][]byte{}
	for _, embed := range content.Embeds {
		children, err := x.visit(embed, 1)
		switch {
		case err != nil || embed.Field == "":
		case !embed.Single:
			linked[embed.Field], err = json.Marshal(children)
		case len(children) == 0:
			linked[embed.Field] = []byte("null")
		default:
			linked[embed.Field], err = json.Marshal(children[0])
		}
		if err != nil {
			return "", nil, err
		}
	}
	text := strings.Join(x.text, " ")
	if len(linked) == 0 {
		return text, nil, nil
	}
	fields := map[string]json.RawMessage{}
	if err := json.Unmarshal(content.Fields, &fields); err != nil {
		return "", nil, err
	}
	for name, value := range linked {
		fields[name] = value
	}
	encoded, err := json.Marshal(fields)
	return text, encoded, err
}

// visit adds the text of an embed's live items, and returns them.
func (x *expansion) visit(embed adapters.Embed, depth int) ([]child, error) {
	children, err := x.load(embed)
	if err != nil {
		return nil, err
	}
	for n, c := range children {
		var content own
		if err := json.Unmarshal(c.own, &content); err != nil {
			return nil, err
		}
		if children[n].Fields = content.Fields; x.seen[c.key] {
			continue
		}
		if x.seen[c.key] = true; content.Text != "" {
			x.text = append(x.text, content.Text)
		}
		// What an item with a page of its own embeds is found on that page.
		if depth == maxDepth || c.URL != "" {
			continue
		}
		for _, below := range content.Embeds {
			if _, err := x.visit(below, depth+1); err != nil {
				return nil, err
			}
		}
	}
	return children, nil
}

func (x *expansion) load(embed adapters.Embed) ([]child, error) {
	var keys []string
	if embed.Collection != "" && x.hasRoom() {
		var err error
		keys, err = store.All(x.q, store.Value[string], `SELECT key FROM readings WHERE list = ? AND live ORDER BY rank, key LIMIT ?`,
			x.listName(x.root, embed.Collection), maxMembers)
		if err != nil {
			return nil, err
		}
	}
	for _, id := range embed.IDs {
		keys = append(keys, x.neighbour(x.root, event.KindContent, id).Key)
	}
	children := []child{}
	for n := 0; n < len(keys) && x.hasRoom(); n++ {
		c, found, err := store.One(x.q, (*child).columns, selectChildren+`AND key = ?`, keys[n])
		if err != nil {
			return nil, err
		}
		if x.visits, x.size = x.visits+1, x.size+len(c.own); found {
			children = append(children, c)
		}
	}
	return children, nil
}

func (x *expansion) hasRoom() bool { return x.visits < maxEmbedded && x.size < maxEmbeddedSize }
