//! `send` and `recv` between devices.
//!
//! Data leaves at `send` and arrives at `recv-done`, so a device may start to receive before it sends.

use super::complex::packed_type;
use super::sites::{Purpose, meeting, site_with_id};
use super::{Imported, Importer, Tree};
use hlojit_ir::op::TransferKind;
use hlojit_ir::{ArrayShape, ElementType, Instruction, Route, Shape};
use hlojit_runtime::{Peers, PointToPoint, Site};

impl Importer<'_> {
    pub(super) fn transfer(
        &mut self,
        instruction: &Instruction,
        kind: TransferKind,
        operands: &[Tree],
    ) -> Imported<Tree> {
        let shape = &instruction.shape;
        Ok(match (kind, shape) {
            (TransferKind::Recv | TransferKind::SendDone, _) => self.zeros(shape),
            (TransferKind::Send, Shape::Tuple(parts)) => {
                let context = self.zeros(shape).part(1).clone();
                self.send(instruction, &operands[0], &parts[0])?;
                Tree::Tuple([operands[0].clone(), context, Tree::Token].into())
            }
            (TransferKind::RecvDone, _) => self.receive(instruction)?,
            (TransferKind::Send, _) => unreachable!("the verifier saw a tuple"),
        })
    }

    fn send(&mut self, instruction: &Instruction, data: &Tree, shape: &Shape) -> Imported<()> {
        let Route { channel, targets, .. } = self.route(instruction)?;
        let site = self.site(instruction, Purpose::Message { channel }, &shape.leaves());
        data.arrays().into_iter().for_each(|array| self.send_array(&site, Peers::ByRank(targets.clone()), array));
        Ok(())
    }

    fn receive(&mut self, instruction: &Instruction) -> Imported<Tree> {
        let Route { channel, sources, .. } = self.route(instruction)?;
        let site = self.site(instruction, Purpose::Message { channel }, &instruction.shape.leaves());
        Ok(Tree::from_arrays(&instruction.shape, &mut |shape| {
            self.receive_array(&site, Peers::ByRank(sources.clone()), shape)
        }))
    }

    /// A message between the programs of a placed module. One without arrays is a single `pred`.
    pub(super) fn send_to(
        &mut self,
        instruction: &Instruction,
        device: usize,
        channel: u32,
        operands: &[Tree],
    ) -> Tree {
        let site = site_with_id(instruction, channel);
        let signal = Tree::Array(self.builder.scalar(ElementType::Pred, 1));
        let mut arrays = Vec::from_iter(operands.iter().flat_map(Tree::arrays));
        arrays.extend(arrays.is_empty().then_some(&signal));
        arrays.into_iter().for_each(|array| self.send_array(&site, Peers::Only(device), array));
        Tree::Token
    }

    pub(super) fn receive_from(&mut self, instruction: &Instruction, device: usize, channel: u32) -> Tree {
        let site = site_with_id(instruction, channel);
        if instruction.shape.leaves().is_empty() {
            self.receive_array(&site, Peers::Only(device), &ArrayShape::new(ElementType::Pred, &[]));
        }
        Tree::from_arrays(&instruction.shape, &mut |shape| self.receive_array(&site, Peers::Only(device), shape))
    }

    fn send_array(&mut self, site: &Site, peers: Peers, array: &Tree) {
        let input = self.packed(array);
        let routine = PointToPoint::send(site.clone(), peers, self.builder[input].bytes());
        self.builder.library(meeting(site, routine).into(), &[input], &[]);
    }

    fn receive_array(&mut self, site: &Site, peers: Peers, shape: &ArrayShape) -> Tree {
        let routine = PointToPoint::receive(site.clone(), peers, shape.byte_size());
        let output = self.builder.library(meeting(site, routine).into(), &[], &[packed_type(shape)])[0];
        self.unpacked(output, shape)
    }

    fn route(&self, instruction: &Instruction) -> Imported<Route> {
        self.routes.of(self.computation(), instruction)
    }
}
