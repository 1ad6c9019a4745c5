"""Datasets as people have them: split folders, archives, Parquet, exports and other runs."""

import pytest

from imglean.inputs.layouts import places_of


@pytest.mark.parametrize(
    "layout",
    [
        "train/cat=cat,train val/cat/old=cat,validation Test/dog=dog,test",
        "train/cat=cat,train train/dog=dog,train",
        "cat=cat, dog=dog, train=train, test=test,",
        "train=train,",
        "cat/old=cat, train/steam=train,",
        "steam_train/a=steam_train, blood_test/b=blood_test,",
        "train2017=,train val2017=,validation",
        "seg_train/seg_train/sea=sea,train seg_test/seg_test/sea=sea,test seg_pred=seg_pred,",
        "train/images=,train valid/images=,validation",
        "images/train=,train images/val=,validation",
        "pets/train/cat=cat,train pets/test_set/cat=cat,test",
        "cat/train=cat,train cat/test=cat,test dog/train=dog,train",
        "cat/train=cat,train cat/test=cat,test",
        "train/train=train,train train/car=car,train test/train=train,test",
        "=, train/cat=cat,train dev/cat=cat,validation",
    ],
)
def test_folders_give_names_and_splits(layout):
    """Each case is `folders=name,split`."""
    cases = [case.split("=") for case in layout.split()]
    expected = {tuple(filter(None, path.split("/"))): place for path, place in cases}
    found = places_of(expected)
    assert {
        path: f"{name or ''},{split or ''}" for path, (name, split, _) in found.items()
    } == expected
