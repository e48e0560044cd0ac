package store

import (
	"encoding/binary"
	"strings"

	"github.com/gatepost-bot/gatepost/internal/record/database"
)

// Beside its head and parts, a record's hash has these fields, none of which is sealed. commit.lua returns them for the database.
const (
	versionField = "v"
	historyField = "ops"
	// nameField is the unique name that the record has taken.
	nameField = "name"
	// lineageField is described in journal.lua.
	lineageField = "lineage"
	// awaitedPrefix and a database's id name the field with the record's last entry that readers must wait for.
	awaitedPrefix = "await:"
)

// fields are a record's hash, as Redis holds it.
type fields map[string]string

// fieldsOf reads the reply of HGETALL.
func fieldsOf(reply []any) fields {
	f := make(fields, len(reply)/2)
	for i := 0; i < len(reply); i += 2 {
		if name := reply[i].(string); !strings.HasPrefix(name, awaitedPrefix) {
			f[name] = reply[i+1].(string)
		}
	}
	return f
}

// row is the record for the database: a byte for the format, and then each name and value after its length.
func (f fields) row(id string, state database.State) database.Record {
	return f.rowWith(nil, id, state)
}

// rowWith is row for a record of which f lacks the sealed fields.
func (f fields) rowWith(sealed sealedFields, id string, state database.State) database.Record {
	packed := append(make([]byte, 0, 1+packedSize(f)+packedSize(sealed)), Format)
	return database.Record{ID: id, State: state, Name: f[nameField], Fields: pack(pack(packed, f), sealed)}
}

// packedSize is exact enough for a capacity.
func packedSize[V string | []byte](values map[string]V) (size int) {
	for name, value := range values {
		size += len(name) + len(value) + binary.MaxVarintLen32
	}
	return size
}

func pack[V string | []byte](packed []byte, values map[string]V) []byte {
	for name, value := range values {
		packed = append(binary.AppendUvarint(packed, uint64(len(name))), name...)
		packed = append(binary.AppendUvarint(packed, uint64(len(value))), value...)
	}
	return packed
}

// fieldsIn undoes row.
func fieldsIn(row database.Record) (fields, error) {
	if len(row.Fields) == 0 || row.Fields[0] != Format {
		return nil, damaged(row.ID, "fields")
	}
	var texts []any
	for at, packed := 1, string(row.Fields); at < len(packed); {
		length, n := binary.Uvarint(row.Fields[at:])
		if at += n; n <= 0 || length > uint64(len(packed)-at) {
			return nil, damaged(row.ID, "fields")
		}
		texts, at = append(texts, packed[at:at+int(length)]), at+int(length)
	}
	if len(texts)%2 != 0 {
		return nil, damaged(row.ID, "fields")
	}
	return fieldsOf(texts), nil
}

func (f fields) partNames() (names []string) {
	for field := range f {
		if name, ok := strings.CutPrefix(field, partPrefix); ok {
			names = append(names, name)
		}
	}
	return names
}

// open reads the head and the named parts. With an error, the result has only the version.
func (s *Store) open(id string, f fields, parts []string) (Record, error) {
	record, err := s.openRecord(id, f[versionField], f[headField])
	record.Parts, record.history = map[string][]byte{}, f[historyField]
	for _, name := range parts {
		if sealed := f[partPrefix+name]; sealed != "" && err == nil {
			record.Parts[name], err = s.sealer.open(id, partPrefix+name, []byte(sealed))
		}
	}
	if err != nil {
		return Record{Version: record.Version}, err
	}
	return record, nil
}

// openWhole is open with every part.
func (s *Store) openWhole(id string, f fields) (Record, error) {
	record, err := s.open(id, f, f.partNames())
	record.Now = s.Now()
	return record, err
}
