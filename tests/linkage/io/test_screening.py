"""Faults are planted in simulated data; each must be named, and clean data must raise no alarm."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from genomc.errors import InputError
from genomc.linkage import read_dataset, screen_dataset
from genomc.linkage.output.formats import write_linkage
from genomc.linkage.pedigree import MALE
from genomc.linkage.read.calls import normalise_calls
from genomc.linkage.screen.mendel import conflicts, recorded_trios
from tests.linkage.io.helpers import content, named, parents, simulated, write


def families():
    return simulated("snp", markers=300, chromosomes=15, families=6, untyped=(0,)).dataset


def with_samples(dataset, **moves):
    """`moves` has `into` and `source`: the people who receive, and those whose genotypes they get."""
    into, source = (
        [dataset.pedigree.labels.index(label) for label in moves[key]] for key in ("into", "source")
    )
    genotypes = dataset.genotypes.copy()
    genotypes[:, into] = genotypes[:, source]
    return replace(dataset, genotypes=genotypes)


@pytest.mark.parametrize("design", ["8-F", "1-M", "str", "snp", "full-sib"])
def test_clean_data_raise_no_alarm(tmp_path, design):
    for seed in range(3):
        write_linkage(simulated(design, seed, markers=200, error_rate=0.02).dataset, tmp_path / "data")
        dataset = screen_dataset(read_dataset(tmp_path / "data.pre"))
        assert not dataset.findings
        assert {reason for _, reason in dataset.unplaced} <= {"no informative parent"}


def test_conflicts_and_their_chances_equal_enumeration():
    dataset = simulated("8-M", families=2, alleles=(3, 3), error_rate=0.3, missing_rate=0.1).dataset
    genotypes = dataset.genotypes.copy()
    genotypes[:, ::5, 1] = -1
    dataset = replace(dataset, genotypes=genotypes)
    trios = recorded_trios(dataset)
    [(_, found, chance)] = conflicts(dataset, trios)

    def fits(child, sire, dam):
        given = [range(3) if parent[1] < 0 else parent for parent in (sire, dam)]
        return any(
            all(a in (-1, b) for a, b in zip(child, order, strict=True))
            for pair in product(*given)
            for order in (pair, pair[::-1])
        )

    for marker, (trio, people) in product(range(8), enumerate(trios)):
        child, sire, dam = genotypes[marker, people]
        p = (
            np.bincount(genotypes[marker][genotypes[marker] >= 0], minlength=3)
            / (genotypes[marker] >= 0).sum()
        )
        for test, couple in enumerate([(sire, (-1, -1)), ((-1, -1), dam), (sire, dam)]):
            assert found[test, marker, trio] == (not fits(child, *couple))
            stranger = sum(p[a] * p[b] for a, b in product(range(3), repeat=2) if not fits((a, b), *couple))
            assert chance[test, marker, trio] == pytest.approx(
                min(stranger, 0.99) * (child[1] >= 0), abs=1e-5
            )


def test_a_wrong_sire_is_named_with_the_right_one():
    dataset = families()
    index, sire = dataset.pedigree.labels.index, dataset.pedigree.sire.copy()
    sire[index("2:9")] = index("1:3")
    screened = screen_dataset(replace(dataset, pedigree=replace(dataset.pedigree, sire=sire)))
    [finding] = screened.findings
    assert finding.people == ("2:9", "1:3")
    assert "it would fit '2:3'" in finding.message
    assert parents(screened) == {child: pair for child, pair in parents(dataset).items() if child != "2:9"}


def test_swapped_samples_are_named_as_a_pair():
    screened = screen_dataset(with_samples(families(), into=["1:8", "4:12"], source=["4:12", "1:8"]))
    assert named(screened, "swapped sample") == [{"1:8", "4:12"}] * 2


def test_a_parents_wrong_sample_is_left_out_and_the_sibship_kept():
    dataset = simulated("full-sib", markers=300, children=40, families=2).dataset
    screened = screen_dataset(with_samples(dataset, into=["1:1"], source=["2:1"]))
    assert named(screened, "wrong parent") == [{"1:1"}]
    assert not screened.typed[:, 0].any()
    assert parents(screened) == parents(dataset)


def test_rows_out_of_step_stop_the_run():
    dataset = families()
    children = [label for label in dataset.pedigree.labels if int(label.split(":")[1]) > 6]
    with pytest.raises(InputError, match="do not fit their recorded parents"):
        screen_dataset(with_samples(dataset, into=children, source=np.roll(children, 4)))


def test_a_duplicated_sibling_counts_once():
    screened = screen_dataset(with_samples(families(), into=["3:8"], source=["3:9"]))
    assert named(screened, "duplicate") == [{"3:8", "3:9"}]
    assert (~screened.typed.any(axis=0)).sum() == 1


def test_a_scrambled_marker_is_left_out():
    dataset = simulated("8-F").dataset
    genotypes = dataset.genotypes.copy()
    genotypes[2] = np.random.default_rng(1).permutation(genotypes[2])
    screened = screen_dataset(replace(dataset, genotypes=genotypes))
    assert screened.unplaced == (("M3", "too many Mendelian conflicts"),)


def test_without_typing_error_a_conflict_is_an_input_error(tmp_path):
    dataset = read_dataset(write(tmp_path, "f.csv", "id,sire,dam,M1\na,,,1/2\nb,,,1/1\nc,a,b,2/2\n"))
    assert screen_dataset(dataset).names == ("M1",)
    with pytest.raises(
        InputError, match=r"line 4: at 'M1', 'c' \(2/2\) cannot be the child of 'a' \(1/2\) and 'b'"
    ):
        screen_dataset(dataset, strict=True)


def unflagged(dataset):
    return replace(dataset, markers=tuple(replace(marker, x_linked=False) for marker in dataset.markers))


def test_x_linked_markers_are_found_among_autosomal_ones(tmp_path):
    x, autosomal = simulated("8-M", x_linked=True).dataset, simulated("8-M").dataset
    genotypes = np.concatenate([autosomal.genotypes[:6], x.genotypes[6:]])
    write_linkage(unflagged(replace(x, genotypes=genotypes)), tmp_path / "mixed")
    dataset = read_dataset(tmp_path / "mixed.pre")
    assert [marker.x_linked for marker in dataset.markers] == [False] * 6 + [True] * 2
    assert named(dataset, "X-linked") == [{"M7", "M8"}]
    declared = read_dataset(tmp_path / "mixed.pre", x_linked=True)
    assert named(declared, "pseudoautosomal") == [set(dataset.names[:6])]


def test_z_linked_markers_are_not_mapped_as_autosomal(tmp_path):
    dataset = unflagged(simulated("8-M", x_linked=True).dataset)
    pedigree = dataset.pedigree
    birds = replace(pedigree, sire=pedigree.dam, dam=pedigree.sire, sex=3 - pedigree.sex)
    write_linkage(replace(dataset, pedigree=birds), tmp_path / "z")
    assert dict(read_dataset(tmp_path / "z.pre").unplaced) == dict.fromkeys(dataset.names, "looks Z-linked")


def test_a_marker_beside_the_sex_determining_locus_is_not_x_linked(tmp_path):
    children = [f"c{n},a,b,{'M,A/A' if n % 2 else 'F,A/G'}" for n in range(80)]
    rows = ["id,sire,dam,sex,M1", "a,,,M,A/G", "b,,,F,A/A", *children]
    dataset = read_dataset(write(tmp_path, "fish.csv", "\n".join(rows)))
    assert (dataset.markers[0].x_linked, dataset.findings) == (False, ())


@pytest.mark.parametrize("dummy", ["999", "77"])
def test_a_dummy_allele_in_males_is_removed(tmp_path, dummy):
    dataset = simulated("8-M", x_linked=True).dataset
    pedigree, lines = dataset.pedigree, ["1 8", *dataset.names, f"all {len(dataset.pedigree)}"]
    for person, label in enumerate(pedigree.labels):
        sire, dam = ((*pedigree.labels, "0")[parent] for parent in pedigree.parents[person])
        male = pedigree.sex[person] == MALE
        lines.append(f"{label} {dam} {sire} {int(male)}")
        lines += [f"{a} {dummy if male else b}" for a, b in dataset.genotypes[:, person] + 1]
    read = read_dataset(write(tmp_path, "x.gen", "\n".join(lines)))
    assert all(marker.x_linked for marker in read.markers)
    assert content(read) == content(dataset)


def test_a_male_who_is_often_heterozygous_is_named(tmp_path):
    dataset = simulated("8-F", x_linked=True).dataset
    genotypes = dataset.genotypes.copy()
    genotypes[:, 0] = normalise_calls(np.array([[1, 0]] * 8, dtype=np.int16))
    write_linkage(replace(dataset, genotypes=genotypes), tmp_path / "x")
    read = read_dataset(tmp_path / "x.pre")
    assert named(read, "wrong sex") == [{"1:1"}]
    assert not read.typed[:, 0].any()


@pytest.mark.parametrize(("letters", "switched"), [("AHB", "BHA"), ("AH", "HA")])
def test_switched_codes_and_a_miscalled_marker_in_a_cross(tmp_path, letters, switched):
    origin = simulated("full-sib", markers=30, chromosomes=2, length_cm=60, shuffle=False).inheritance[:, 2:]
    copies = origin.sum(axis=2) if len(letters) == 3 else origin[..., 0]

    def cross(codes):
        rows = [
            ["id", *(f"m{n}" for n in range(30))],
            ["", *["1"] * 30],
            *([f"i{n}", *row] for n, row in enumerate(codes.T)),
        ]
        return screen_dataset(read_dataset(write(tmp_path, "cross.csv", "\n".join(map(",".join, rows)))))

    codes = np.array(list(letters))[copies]
    codes[7, :150] = "A"
    clean = cross(codes)
    codes[[3, 20, 21]] = np.array(list(switched))[copies[[3, 20, 21]]]
    repaired = cross(codes)
    assert named(repaired, "switched alleles") == [{"m3", "m20", "m21"}]
    assert repaired.unplaced == (("m7", "grossly distorted segregation"),)
    assert content(repaired) == content(clean)
