package event

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"strings"
)

const idPrefix = "evt_"

// Digest is a 128-bit name for something that must be recognised when it comes again.
type Digest [16]byte

// DigestOf hashes parts so that different lists give different digests.
func DigestOf(parts ...string) Digest {
	joined := make([]byte, 0, 192)
	for _, part := range parts {
		joined = append(binary.AppendUvarint(joined, uint64(len(part))), part...)
	}
	sum := sha256.Sum256(joined)
	return Digest(sum[:len(Digest{})])
}

// ID returns the event id that stands for the digest.
func (d Digest) ID() string {
	return idPrefix + hex.EncodeToString(d[:])
}

// ParseID is the inverse of Digest.ID.
func ParseID(id string) (Digest, bool) {
	text, prefixed := strings.CutPrefix(id, idPrefix)
	decoded, err := hex.DecodeString(text)
	if !prefixed || err != nil || len(decoded) != len(Digest{}) {
		return Digest{}, false
	}
	return Digest(decoded), true
}
