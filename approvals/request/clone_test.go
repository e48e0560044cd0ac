package request

import (
	"reflect"
	"slices"
	"testing"
)

// A field that is added to Request must be copied by Clone, or be listed here as never changed in place.
func TestACloneSharesNothingThatChanges(t *testing.T) {
	shared := []string{".Ledger.Shares", ".Call", ".Gate", ".Edited", ".Output", ".Previews", ".Differences", ".SharedCardIDs", ".Ledger.BatchCardIDs", ".Cards.SharedCardIDs", ".Notices.Reached", ".Votes.Also", ".Decision.By", ".Result.SettledBy"}
	var r Request
	var fill func(v reflect.Value)
	fill = func(v reflect.Value) {
		switch kind := v.Kind(); {
		case !v.CanSet() || v.Type() == reflect.TypeOf(r.Gate): // a gate holds gates
		case kind == reflect.Pointer:
			v.Set(reflect.New(v.Type().Elem()))
			fill(v.Elem())
		case kind == reflect.Slice:
			v.Set(reflect.MakeSlice(v.Type(), 1, 1))
			fill(v.Index(0))
		case kind == reflect.Map:
			v.Set(reflect.MakeMap(v.Type()))
		case kind == reflect.Struct:
			for i := range v.NumField() {
				fill(v.Field(i))
			}
		}
	}
	var compare func(path string, a, b reflect.Value)
	compare = func(path string, a, b reflect.Value) {
		switch kind := a.Kind(); {
		case !a.CanSet() || slices.Contains(shared, path):
		case kind == reflect.Struct:
			for i := range a.NumField() {
				compare(path+"."+a.Type().Field(i).Name, a.Field(i), b.Field(i))
			}
		case kind != reflect.Pointer && kind != reflect.Slice && kind != reflect.Map:
		case a.UnsafePointer() == b.UnsafePointer():
			t.Errorf("a clone shares %s", path)
		case kind == reflect.Pointer:
			compare(path, a.Elem(), b.Elem())
		case kind == reflect.Slice:
			compare(path, a.Index(0), b.Index(0))
		}
	}
	fill(reflect.ValueOf(&r).Elem())
	compare("", reflect.ValueOf(&r).Elem(), reflect.ValueOf(r.Clone()).Elem())
}
